"""Every fitted table from the two estimate tables: bias, then the distribution, then decisions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import ThreadpoolController

from tarelift.arrays import Bools
from tarelift.bias.summaries import Columns
from tarelift.effects.decisions import Programme
from tarelift.effects.distribution import MIN_EXPERIMENTS, EffectDistribution
from tarelift.schema import KEYS
from tarelift.settings import Settings
from tarelift.tables import bias, distribution, effects, impact
from tarelift.tables.bias import Adjustment, adjust
from tarelift.tables.columns import join_statuses, stack
from tarelift.tables.distribution import Run
from tarelift.tables.estimates import index_estimates
from tarelift.tables.launches import best_winners, find_launches, find_wins
from tarelift.tables.pooling import pool
from tarelift.tables.scale import as_reported

_BY_METRIC = {**distribution.SCHEMAS, "impact": impact.SCHEMA}
SCHEMAS = {"effects": effects.SCHEMA, **bias.SCHEMAS, **_BY_METRIC}


@dataclass(frozen=True)
class Fit:
    """`tables` follows `SCHEMAS`. Each table has a `metric` column, and is sorted by it."""

    tables: dict[str, pa.Table]
    distributions: dict[str, EffectDistribution]
    traces: dict[tuple[str, str], Any]


def primary_launches(experiments: pa.Table, placebos: pa.Table, settings: Settings) -> pa.Table:
    """The variants that the primary metric launches. Nothing else passes between metrics."""
    is_primary = pc.field("metric") == settings.primary_metric
    adjustment = adjust(
        index_estimates(experiments.filter(is_primary), placebos.filter(is_primary), settings)
    )
    return adjustment.estimates.experiments.table.select(KEYS).filter(best_winners(adjustment))


# A threaded BLAS is slower on matrices this small, and its sums would depend on the thread count.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def fit_metrics(
    experiments: pa.Table, placebos: pa.Table, settings: Settings, launches: pa.Table | None
) -> Fit:
    """Fit any set of whole metrics. A metric's results don't depend on which others come with it.

    The tables follow `estimates.EXPERIMENTS` and `estimates.PLACEBOS`, and every row must be usable.
    `launches` comes from `primary_launches`, where a primary metric is set.
    """
    estimates = index_estimates(experiments, placebos, settings)
    adjustment = adjust(estimates)
    is_win = find_wins(adjustment)
    is_launched, is_hypothetical = find_launches(adjustment, launches)
    fits = {
        int(metric): _fit_metric(adjustment, int(metric), is_win, is_launched, is_hypothetical[metric])
        for metric in np.unique(estimates.experiments.metric)
    }
    shrunk = {metric: fit.shrunk for metric, fit in fits.items() if fit.shrunk}
    tables = {"effects": effects.effects_table(adjustment, shrunk, is_win, is_launched), **adjustment.tables}
    for name, layout in _BY_METRIC.items():
        runs = [
            {"metric": estimates.metrics[m], **fit.runs[name]} for m, fit in fits.items() if name in fit.runs
        ]
        tables[name] = stack(runs, layout)
    distributions = {estimates.metrics[m]: fit.distribution for m, fit in fits.items() if fit.distribution}
    return Fit(tables, distributions, adjustment.traces)


@dataclass(frozen=True)
class _MetricFit:
    runs: dict[str, Run]
    shrunk: Columns
    distribution: EffectDistribution | None


def _fit_metric(
    adjustment: Adjustment, metric: int, is_win: Bools, is_launched: Bools, is_hypothetical: bool
) -> _MetricFit:
    estimates = adjustment.estimates
    settings, is_log, sign = (
        estimates.metric_settings[metric],
        bool(estimates.is_log[metric]),
        estimates.sign[metric],
    )
    rows = estimates.span(metric, estimates.experiments.metric)
    table, is_win, is_launched = estimates.experiments.table[rows], is_win[rows], is_launched[rows]
    summary = {
        "n_experiments": len(table),
        "status": effects.TOO_FEW,
        "higher_is_better": bool(sign > 0),
        "modelled_as": "log ratio" if is_log else "given",
        "observed_win_rate": is_win.mean(),
    }
    runs: dict[str, Run] = {"metrics": summary}
    pooled, shrunk = None, {}
    if len(table) >= MIN_EXPERIMENTS:
        pooled = pool(adjustment, metric, is_launched)
        shrunk = effects.shrunk_columns(pooled.shrunk, is_log)
        programme = Programme(
            pooled.distribution, pooled.corpus.noise, pooled.corpus.std_error, pooled.test_sd, sign
        )
        claimed = as_reported(adjustment.columns["adjusted_mean"][rows], is_log)
        summary |= distribution.metric_row(
            pooled, programme, settings, is_log, is_win, claimed, shrunk["shrunk_mean"]
        )
        if is_launched.all() and not is_hypothetical:
            summary["status"] = join_statuses(summary["status"], "only launched experiments: add the rest")
        runs["effect_quantiles"] = distribution.quantile_rows(pooled.quantiles, is_log)
        runs["simex_curves"] = distribution.curve_rows(pooled.quantiles, is_log)
        runs["launch_policies"] = distribution.policy_rows(pooled, programme, settings, is_log)
    runs["impact"] = {
        **impact.impact_rows(
            table,
            is_launched,
            pooled,
            shrunk.get("shrunk_mean", np.empty(0)),
            is_log,
            settings.interval_level,
        ),
        "status": join_statuses(
            "hypothetical: no launches recorded" * bool(is_hypothetical), effects.TOO_FEW * (not pooled)
        ),
    }
    return _MetricFit(runs, shrunk, pooled.distribution if pooled else None)
