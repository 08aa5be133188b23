"""Run the placebo models over every metric."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Bools, Floats, Ints
from tarelift.bias.adjust import fit_bias
from tarelift.bias.moment_estimator import BiasRemover, Unbiased
from tarelift.bias.notes import Note, wording
from tarelift.bias.summaries import EFFECT_COLUMNS, Columns
from tarelift.pipeline.bias_columns import Part, bias_tables
from tarelift.pipeline.indexing import Estimates
from tarelift.pipeline.selection import bias_model, select
from tarelift.schema import PRE_PERIOD


@dataclass(frozen=True)
class Adjustment:
    """`columns`, `status` and `n_placebos` run along the experiments, on the scale modelled.

    `traces` holds the ArviZ object of each metric and placebo group that PyMC sampled.
    """

    estimates: Estimates
    columns: Columns
    status: np.ndarray
    n_placebos: Ints
    tables: dict[str, pa.Table]
    traces: dict[tuple[str, str], Any]
    _parts: dict[int, Part]
    _removers: dict[tuple[int, float], BiasRemover] = field(default_factory=dict)

    @cached_property
    def is_win(self) -> Bools:
        levels = np.array([settings.significance_level for settings in self.estimates.metric_settings])
        return self.columns["one_sided_p_value"] < levels[self.estimates.experiments.metric] / 2

    def unbiased(
        self, metric: int, curvature: float = 0, moderation: Floats | float = 1, rows: Ints | None = None
    ) -> Unbiased:
        """Of the metric's `rows` of the estimate table, or of all. On the scale of `curvature`, with their
        standard errors times `moderation`."""
        selection, fit = self._parts[metric]
        codes = selection.group_metric, selection.experiment_metric
        groups, own = (self.estimates.span(metric, code) for code in codes)
        places = own if rows is None else rows + (own.start - self.estimates.rows_of(metric).start)
        if (metric, curvature) not in self._removers:
            self._removers[metric, curvature] = BiasRemover(fit, groups, curvature)
        return self._removers[metric, curvature].unbiased(places, moderation)


def adjust(estimates: Estimates) -> Adjustment:
    """Metrics that share their bias settings are fitted together."""
    alike = defaultdict(list)
    for metric, settings in enumerate(estimates.metric_settings):
        alike[bias_model(settings), tuple(settings.bias_covariates)].append(metric)
    n = len(estimates.experiments.group)
    columns: Columns = {name: np.empty(n) for name in EFFECT_COLUMNS}
    notes, parts, traces = np.empty(n, dtype=np.int64), [], {}
    for (model, covariates), metrics in alike.items():
        chosen = select(estimates, metrics, model, covariates)
        sign, level = estimates.sign[chosen.experiment_metric], estimates.settings.interval_level
        families = [*np.searchsorted(chosen.group_metric, metrics).tolist(), len(chosen.groups)]
        fit = fit_bias(chosen.experiments, chosen.placebos, len(chosen.groups), model, level, sign, families)
        parts.append(Part(chosen, fit))
        notes[chosen.experiment_rows] = fit.notes[chosen.experiments.group] | fit.evidence.experiment_notes
        for name, values in fit.experiments.items():
            columns[name][chosen.experiment_rows] = values
        for group, trace in fit.traces.items():
            key = estimates.groups.slice(chosen.groups[group], 1).to_pylist()[0]
            traces[key["metric"], key["placebo_group"]] = trace
    # These placebos are quieter by design: they hold only what CUPED leaves of an imbalance.
    is_pre_period = pc.starts_with(estimates.experiments.table["placebo_group"], PRE_PERIOD)
    notes[is_pre_period.to_numpy()] &= ~int(Note.QUIETER_PLACEBOS)
    n_placebos = np.bincount(estimates.placebos.group, minlength=len(estimates.groups))
    by_metric = {
        metric: part for part, metrics in zip(parts, alike.values(), strict=True) for metric in metrics
    }
    tables = bias_tables(estimates, parts)
    adjustment = Adjustment(
        estimates, columns, wording(notes), n_placebos[estimates.experiments.group], tables, traces, by_metric
    )
    # An experiment that nothing gives an error for is never a win, but pooling needs a number for it.
    for metric in np.unique(estimates.experiments.metric[np.isnan(columns["test_sd"])]).tolist():
        test_sd = columns["test_sd"][estimates.rows_of(metric)]
        np.copyto(test_sd, adjustment.unbiased(metric).noise, where=np.isnan(test_sd))
    return adjustment
