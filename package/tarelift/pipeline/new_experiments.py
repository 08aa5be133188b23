"""Shrink new experiments under distributions that were fitted earlier."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.new_ideas import shrink_new
from tarelift.errors import InputError, suggest
from tarelift.pipeline.adjustment import adjust
from tarelift.pipeline.effect_columns import effects_table, shrunk_columns
from tarelift.pipeline.indexing import index_estimates
from tarelift.pipeline.records import read_ideas
from tarelift.pipeline.related import Kin, new_ideas
from tarelift.settings import Settings


def apply_distributions(
    experiments: pa.Table,
    earlier: pa.Table,
    placebos: pa.Table,
    settings: Settings,
    distributions: dict[str, EffectDistribution],
    kin: dict[str, Kin],
    metrics: pa.Table,
) -> pa.Table:
    """The effects table for new experiments. A re-run is pooled with its idea's `earlier` runs.

    The other arguments come from the earlier fit.
    """
    for name in experiments["metric"].unique().to_pylist():
        if name not in distributions:
            raise InputError(
                f"No distribution was fitted for the metric `{name}`. {suggest(name, distributions)}"
            )
    new_keys = _joined(experiments, "experiment_id", "variant")
    is_repeated = pc.is_in(
        _joined(earlier, "idea_id", "idea_variant"), _joined(experiments, "idea_id", "idea_variant")
    )
    experiments = pa.concat_tables([experiments, earlier.filter(is_repeated)])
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
    adjustment, level, given, ideas_of = adjust(estimates), settings.interval_level, {}, {}
    is_new = pc.is_in(_joined(estimates.experiments.table, "experiment_id", "variant"), new_keys).to_numpy()
    new = estimates.ideas(is_new, ~is_new & ~estimates.is_running)
    for metric in np.unique(estimates.experiments.metric[new.first]).tolist():
        name, ideas = estimates.metrics[metric], new.within(estimates.rows_of(metric))
        record, ideas_of[name] = read_ideas(adjustment, metric, ideas), ideas
        alone = shrink_new(distributions[name], record, level)
        given[name] = new_ideas(estimates.idea[ideas.first], distributions[name], record, alone)
    shrunk = []
    for name, ideas in ideas_of.items():
        result = given[name].shrunk
        if name in kin:
            names, family = kin[name]
            result = family.draw(names.index(name), [*map(given.get, names)], level).shrunk
        shrunk.append((ideas, shrunk_columns(result, distributions[name].curvature)))
    is_launched = estimates.experiments.table["is_launched"].fill_null(False).to_numpy()
    return effects_table(adjustment, shrunk, is_launched).filter(is_new)


def _joined(table: pa.Table, experiment: str, variant: str) -> pa.ChunkedArray:
    """The metric and those two columns as one key. Where they are NULL, the row's own serve."""
    own = (
        pc.coalesce(table[experiment], table["experiment_id"]),
        pc.coalesce(table[variant], table["variant"]),
    )
    return pc.binary_join_element_wise(table["metric"], *own, "\0")
