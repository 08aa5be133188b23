"""Run the placebo models over every metric, and build the bias table."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from tarelift.arrays import Floats, Ints
from tarelift.bias.batches import Tests
from tarelift.bias.corpus import learn_group_errors
from tarelift.bias.fit import Model, fit_bias
from tarelift.bias.summaries import Columns
from tarelift.tables.columns import COUNT, NUMBER, TEXT, schema, to_table
from tarelift.tables.estimates import Estimates, Rows
from tarelift.tables.scale import as_reported

SCHEMAS = {
    "bias": schema(
        (TEXT, "metric placebo_group"),
        (COUNT, "n_placebos"),
        (TEXT, "model status"),
        (NUMBER, "bias_mean bias_mean_lower bias_mean_upper bias_sd bias_sd_lower bias_sd_upper"),
        (NUMBER, "expected_abs_bias"),
    ),
}


@dataclass(frozen=True)
class Unbiased:
    """One metric's experiments, ready to pool.

    `estimate` has its bias removed and `noise` is the error that is its own. `group_variance` is the
    error that it shares with its placebo group, `common_variance` the one that it shares with the
    whole metric, and `noise_variance_sd` the doubt about `noise` squared.
    """

    estimate: Floats
    noise: Floats
    group_variance: Floats
    common_variance: float
    noise_variance_sd: Floats


@dataclass(frozen=True)
class Adjustment:
    """`columns`, `status` and `n_placebos` run along the experiments, on the scale modelled."""

    estimates: Estimates
    columns: Columns
    status: np.ndarray
    n_placebos: Ints
    tables: dict[str, pa.Table]
    _groups: Columns
    traces: dict[tuple[str, str], Any] = field(default_factory=dict)

    def unbiased(self, metric: int) -> Unbiased:
        estimates = self.estimates
        experiments, placebos = estimates.experiments, estimates.placebos
        rows, own, groups = (
            estimates.span(metric, codes)
            for codes in (experiments.metric, placebos.metric, estimates.group_metric)
        )
        tests = Tests(placebos.estimate[own], placebos.std_error[own], placebos.group[own] - groups.start)
        errors = learn_group_errors(tests, groups.stop - groups.start)
        priors = estimates.metric_settings[metric].priors
        fitted = {name: np.nan_to_num(values[groups]) for name, values in self._groups.items()}
        is_empty = np.bincount(tests.group, minlength=len(errors.offset)) == 0
        # The user's priors count wherever they leave less doubt than the metric's other groups do.
        for_mean = is_empty | (bool(priors.bias_mean) & (fitted["mean_variance"] < errors.offset_variance))
        for_sd = is_empty | (bool(priors.bias_sd) & (fitted["bias_variance_sd"] < errors.bias_variance_sd))
        group = experiments.group[rows] - groups.start
        bias_variance = np.where(for_sd, fitted["bias_variance"], errors.bias_variance)[group]
        return Unbiased(
            experiments.estimate[rows] - np.where(for_mean, fitted["placebo_mean"], errors.offset)[group],
            np.sqrt(experiments.std_error[rows] ** 2 + bias_variance),
            np.where(for_mean, fitted["mean_variance"], errors.offset_variance)[group],
            errors.common_variance,
            np.where(for_sd, fitted["bias_variance_sd"], errors.bias_variance_sd)[group],
        )


def adjust(estimates: Estimates) -> Adjustment:
    """Metrics that share their priors are fitted in one batch."""
    alike = defaultdict(list)
    for metric, settings in enumerate(estimates.metric_settings):
        alike[Model(**dict(settings.priors))].append(metric)
    experiments, n_groups = estimates.experiments, len(estimates.groups)
    columns: Columns = defaultdict(lambda: np.full(len(experiments.group), np.nan))
    groups: Columns = defaultdict(lambda: np.full(n_groups, np.nan))
    status, names = np.empty(n_groups, dtype=object), np.empty(n_groups, dtype=object)
    for model, metrics in alike.items():
        own = np.flatnonzero(np.isin(estimates.group_metric, metrics))
        rows, served = _select(experiments, metrics, own)
        _, placebos = _select(estimates.placebos, metrics, own)
        sign = estimates.sign[experiments.metric[rows]]
        fit = fit_bias(served, placebos, len(own), model, estimates.settings.interval_level, sign)
        status[own], names[own] = fit.status, fit.model
        for name, values in fit.experiments.items():
            columns[name][rows] = values
        for name, values in fit.groups.items():
            groups[name][own] = values

    n_placebos = np.bincount(estimates.placebos.group, minlength=n_groups)
    reported = {name: groups[name] for name in SCHEMAS["bias"].names[5:]}
    for name in ("bias_mean", "bias_mean_lower", "bias_mean_upper"):
        reported[name] = as_reported(reported[name], estimates.is_log[estimates.group_metric])
    keys = {name: estimates.groups[name] for name in estimates.groups.column_names}
    bias = to_table(
        {**keys, "n_placebos": n_placebos, "model": names, "status": status, **reported}, SCHEMAS["bias"]
    )
    group = experiments.group
    return Adjustment(estimates, columns, status[group], n_placebos[group], {"bias": bias}, groups)


def _select(rows: Rows, metrics: list[int], groups: Ints) -> tuple[Ints, Tests]:
    chosen = np.flatnonzero(np.isin(rows.metric, metrics))
    return chosen, Tests(
        rows.estimate[chosen], rows.std_error[chosen], np.searchsorted(groups, rows.group[chosen])
    )
