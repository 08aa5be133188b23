"""Shrink new experiments under distributions that were fitted earlier."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.shrinkage import shrink
from tarelift.errors import InputError, suggest
from tarelift.settings import Settings
from tarelift.tables.bias import adjust
from tarelift.tables.effects import effects_table, shrunk_columns
from tarelift.tables.estimates import index_estimates
from tarelift.tables.launches import find_wins
from tarelift.tables.pooling import readings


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
    adjustment, shrunk = adjust(estimates), {}
    for metric in np.unique(estimates.experiments.metric).tolist():
        distribution, unbiased = distributions[estimates.metrics[metric]], adjustment.unbiased(metric)
        # The part of a group's error that moved the whole distribution is not this estimate's own.
        shared = np.full_like(unbiased.noise, distribution.shift_sd**2)
        noise = np.sqrt(unbiased.noise**2 + np.maximum(unbiased.group_variance - shared, 0))
        new = readings(adjustment, metric, unbiased.estimate, noise, shared)
        result = shrink(distribution, new, estimates.sign[metric], settings.interval_level, None)
        shrunk[metric] = shrunk_columns(result, estimates.is_log[metric])
    is_launched = estimates.experiments.table["is_launched"].fill_null(False).to_numpy()
    return effects_table(adjustment, shrunk, find_wins(adjustment), is_launched)
