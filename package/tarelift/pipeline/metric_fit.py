"""One metric's effect distribution and decisions, as columns of its tables."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tarelift.arrays import Bools
from tarelift.bias.summaries import Columns
from tarelift.decisions.policies import ALPHAS, Programme
from tarelift.decisions.programme_summary import describe_effects, describe_wins
from tarelift.effects.curves import NOISE_MULTIPLES, QUANTILES
from tarelift.effects.distribution import MIN_EXPERIMENTS, EffectDistribution
from tarelift.effects.pooling import Pooled, pool
from tarelift.effects.scale import as_reported
from tarelift.findings import status_of
from tarelift.pipeline.adjustment import Adjustment
from tarelift.pipeline.effect_columns import shrunk_columns
from tarelift.pipeline.impact_columns import impact_rows


@dataclass
class MetricFit:
    """`runs` holds the metric's rows of each table, by column. `codes` are its findings."""

    runs: dict[str, dict[str, Any]] = field(default_factory=dict)
    codes: list[str] = field(default_factory=list)
    shrunk: Columns = field(default_factory=dict)
    distribution: EffectDistribution | None = None


def fit_metric(adjustment: Adjustment, metric: int, is_launched: Bools, is_hypothetical: bool) -> MetricFit:
    estimates, fit, pooled = adjustment.estimates, MetricFit(), None
    rows, settings = estimates.rows_of(metric), estimates.metric_settings[metric]
    table, is_log = estimates.experiments.table[rows], bool(estimates.is_log[metric])
    fit.runs["metrics"] = {
        "n_experiments": len(table),
        "higher_is_better": bool(estimates.sign[metric] > 0),
        "modelled_as": "log ratio" if is_log else "given",
        "observed_win_rate": adjustment.is_win[rows].mean(),
    }
    if len(table) >= MIN_EXPERIMENTS:
        given = adjustment.unbiased(metric), adjustment.testing(metric), estimates.experiment[rows]
        pooled = pool(*given, is_launched[rows], settings.distribution_method, settings.interval_level)
        _describe(fit, pooled, adjustment, metric)
        fit.codes += ["only_launches"] * bool(is_launched[rows].all() and not is_hypothetical)
    too_few, hypothetical = (
        ["too_few_experiments"] * (not pooled),
        ["hypothetical_launches"] * is_hypothetical,
    )
    fit.runs["metrics"]["status"] = status_of(*too_few, *fit.codes)
    shrunk_mean = fit.shrunk.get("shrunk_mean", np.empty(0))
    fit.runs["impact"] = impact_rows(
        table, is_launched[rows], pooled, shrunk_mean, is_log, settings.interval_level
    )
    fit.runs["impact"]["status"] = status_of(*hypothetical, *too_few)
    fit.codes += too_few + hypothetical
    return fit


def _describe(fit: MetricFit, pooled: Pooled, adjustment: Adjustment, metric: int) -> None:
    estimates, testing, quantiles = adjustment.estimates, adjustment.testing(metric), pooled.quantiles
    rows, settings = estimates.rows_of(metric), estimates.metric_settings[metric]
    is_log, is_win = bool(estimates.is_log[metric]), adjustment.is_win[rows]
    fit.distribution, fit.shrunk = pooled.distribution, shrunk_columns(pooled.shrunk, is_log)
    programme = Programme(pooled, testing)
    claimed, shrunk = (
        as_reported(adjustment.columns["adjusted_mean"][rows], is_log),
        fit.shrunk["shrunk_mean"],
    )
    wins = describe_wins(is_win, claimed, shrunk, pooled.shrunk.prob_improves)
    fit.codes += ["no_signal"] * (not pooled.distribution.has_signal)
    if np.isnan(wins["exaggeration_ratio"]):
        fit.codes.append("wins_gain_nothing" if is_win.any() else "no_wins")
    fit.runs["metrics"] |= {
        **describe_effects(pooled.distribution, shrunk, is_log, settings.interval_level),
        **wins,
        "share_improving": programme.share_improving(),
        "median_power": programme.median_power(settings.significance_level),
    }
    values = as_reported((quantiles.observed, quantiles.effect, quantiles.lower, quantiles.upper), is_log)
    names = "observed", "effect", "effect_lower", "effect_upper"
    fit.runs["effect_quantiles"] = {"quantile": QUANTILES, **dict(zip(names, values, strict=True))}
    fit.runs["simex_curves"] = {
        "quantile": np.repeat(QUANTILES, len(NOISE_MULTIPLES)),
        "noise_multiple": np.tile(NOISE_MULTIPLES, len(QUANTILES)),
        "simulated": as_reported(quantiles.simulated.T.ravel(), is_log),
        "fitted": as_reported(quantiles.fitted.T.ravel(), is_log),
    }
    fit.runs["launch_policies"] = {
        "rule": ["p_value"] * len(ALPHAS) + ["posterior"],
        "alpha": np.append(ALPHAS, np.nan),
        **programme.policies(settings.launch_cost, is_log),
    }
