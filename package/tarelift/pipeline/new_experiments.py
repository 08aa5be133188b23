"""Shrink new experiments under distributions that were fitted earlier."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.pooling import shrink_new
from tarelift.errors import InputError, suggest
from tarelift.pipeline.adjustment import adjust
from tarelift.pipeline.effect_columns import effects_table, shrunk_columns
from tarelift.pipeline.indexing import index_estimates
from tarelift.pipeline.records import read_ideas
from tarelift.settings import Settings


def apply_distributions(
    experiments: pa.Table,
    placebos: pa.Table,
    settings: Settings,
    distributions: dict[str, EffectDistribution],
    metrics: pa.Table,
) -> pa.Table:
    """The effects table for new experiments. The other arguments come from the earlier fit."""
    for name in experiments["metric"].unique().to_pylist():
        if name not in distributions:
            raise InputError(
                f"No distribution was fitted for the metric `{name}`. {suggest(name, distributions)}"
            )
    # New rows are read on the scale, and in the direction, of the fit.
    fitted = metrics.take(pc.index_in(experiments["metric"], metrics["metric"]))
    is_ratio = pc.equal(fitted["modelled_as"], "log ratio")
    if pc.any(pc.and_(is_ratio, pc.less_equal(experiments["estimate"], -1))).as_py():
        raise InputError(
            "A lift of -1 or less has no log ratio, on which its metric was fitted. Leave it out."
        )
    for name, column in (("is_ratio", is_ratio), ("higher_is_better", fitted["higher_is_better"])):
        experiments = experiments.set_column(experiments.schema.get_field_index(name), name, column)

    estimates = index_estimates(experiments, placebos, settings)
    adjustment, shrunk = adjust(estimates), []
    is_new = np.ones(len(estimates.experiments.table), dtype=bool)
    new = estimates.ideas(is_new, ~is_new)
    for metric in np.unique(estimates.experiments.metric[new.first]).tolist():
        distribution, ideas = distributions[estimates.metrics[metric]], new.within(estimates.rows_of(metric))
        result = shrink_new(distribution, read_ideas(adjustment, metric, ideas), settings.interval_level)
        shrunk.append((ideas, shrunk_columns(result, distribution.curvature)))
    is_launched = estimates.experiments.table["is_launched"].fill_null(False).to_numpy()
    return effects_table(adjustment, shrunk, is_launched)
