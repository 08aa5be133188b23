"""One metric's effect distribution and decisions, as columns of its tables."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tarelift.arrays import Bools, Floats
from tarelift.bias.scale import as_reported, reported_moments
from tarelift.bias.summaries import Columns
from tarelift.decisions.corrections import borrowing, corrections
from tarelift.decisions.groups import describe_groups
from tarelift.decisions.next_designs import usual_designs
from tarelift.decisions.plans import plan_tests
from tarelift.decisions.policies import ALPHAS, NextExperiment
from tarelift.decisions.programme_summary import describe_effects, describe_wins
from tarelift.decisions.rescoring import rescored
from tarelift.effects.curves import NOISE_MULTIPLES, QUANTILES
from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.pooling import Pooled
from tarelift.findings import status_of
from tarelift.pipeline.adjustment import Adjustment
from tarelift.pipeline.backtest_columns import backtest_rows
from tarelift.pipeline.effect_columns import shrunk_columns
from tarelift.pipeline.guardrail_rows import Guardrails
from tarelift.pipeline.ideas import Ideas
from tarelift.pipeline.impact_columns import impact_rows
from tarelift.pipeline.pair_columns import pair_rows
from tarelift.pipeline.related import Related
from tarelift.tables.layouts import SCHEMAS

# Without a signal these would only repeat the prior.
_NEEDS_SIGNAL = {
    "metrics": ("share_improving", "false_win_rate", "exaggeration_ratio"),
    "effect_groups": ("share_improving",),
    "launch_policies": ("false_launch_rate", "break_even_cost"),
}


@dataclass
class MetricFit:
    """`runs` holds the metric's rows of each table, by column. `findings` has each code's size, or NaN."""

    runs: dict[str, dict[str, Any]] = field(default_factory=dict)
    findings: dict[str, float] = field(default_factory=dict)
    shrunk: list[tuple[Ideas, Columns]] = field(default_factory=list)
    distribution: EffectDistribution | None = None


def describe_metric(
    adjustment: Adjustment, related: Related, guardrails: Guardrails, metric: int, is_hypothetical: bool
) -> MetricFit:
    estimates, fit, posteriors = adjustment.estimates, MetricFit(), related.posteriors(metric)
    pooled, alone = posteriors.pooled, related.alone(metric).pooled
    first, settings = posteriors.finished.first, estimates.metric_settings[metric]
    is_log, level = bool(estimates.is_log[metric]), settings.interval_level
    is_win, is_launched = adjustment.is_win[first], posteriors.is_launched
    fit.runs["metrics"] = summary = {
        "n_experiments": len(first),
        "higher_is_better": bool(estimates.sign[metric] > 0),
        "unit": settings.unit,
        "unit_value": settings.unit_value,
        "modelled_as": "log ratio" if is_log else "given",
        "observed_win_rate": is_win.mean() if len(first) else np.nan,
        "is_primary": estimates.metrics[metric] == settings.primary_metric,
        "guardrail": settings.guardrails.get(estimates.metrics[metric], np.nan),
        "launch_cost": settings.launch_cost,
    }
    codes = ["too_few_experiments"]
    if pooled and alone:
        fit.findings = corrections(alone, is_launched, settings.distribution_method, level)
        fit.findings |= borrowing(pooled, alone, is_launched)
        if pairs := pair_rows(related, metric):
            fit.runs["metric_pairs"] = pairs
        fit.shrunk.append((posteriors.finished, shrunk_columns(pooled.shrunk, pooled.curvature)))
        if posteriors.running_shrunk:
            fit.shrunk.append(
                (posteriors.running, shrunk_columns(posteriors.running_shrunk, pooled.curvature))
            )
        claimed = as_reported(adjustment.columns["adjusted_mean"][first], is_log)
        codes = _describe(fit, pooled, is_win, claimed, settings.launch_cost, level)
        holds = guardrails.at(first).chance if related.links(metric).decides else np.ones(len(first))
        fit.runs["launch_policies"] = rescored(
            fit.runs["launch_policies"],
            pooled,
            alone.shrunk,
            holds >= settings.guardrail_chance,
            settings.launch_cost,
        )
        units = np.add(*(estimates.experiments.numbers(arm)[first] for arm in ("control_n", "treatment_n")))
        fit.runs["plans"] = plan_tests(pooled, units, settings.launch_cost, settings.test_cost)
        if checks := backtest_rows(adjustment, posteriors, pooled):
            fit.runs["backtests"] = checks
        codes += ["only_launches"] * bool(is_launched.all() and not is_hypothetical)
    of_totals = ["hypothetical_launches"] * is_hypothetical
    of_totals += [code for code in codes if code in ("too_few_experiments", "no_signal")]
    summary["status"] = status_of(*codes)
    fit.runs["impact"] = impact_rows(estimates, posteriors)
    fit.runs["impact"]["status"] = status_of(*of_totals)
    fit.findings |= dict.fromkeys(codes + of_totals + ["simulated_data"] * settings.is_simulated, np.nan)
    return fit


def _describe(
    fit: MetricFit, pooled: Pooled, is_win: Bools, claimed: Floats, cost: float, level: float
) -> list[str]:
    """Fills in what follows from the distribution, and returns the codes of the metric's status."""
    quantiles, curvature = pooled.quantiles, pooled.curvature
    upcoming = NextExperiment(pooled, usual_designs(pooled))
    fit.distribution = pooled.distribution.averaged()
    shrunk_mean, _ = reported_moments(pooled.shrunk.mean, pooled.shrunk.sd, curvature)
    wins = describe_wins(is_win, claimed, shrunk_mean, pooled.shrunk.prob_improves)
    prior_mean, prior_sd = reported_moments(*upcoming.normal_prior(), curvature)
    fit.runs["metrics"] |= describe_effects(pooled, shrunk_mean, level) | wins
    fit.runs["metrics"] |= {
        "median_power": upcoming.median_power(),
        "prior_mean": prior_mean,
        "prior_sd": prior_sd,
    }
    values = as_reported((quantiles.observed, quantiles.effect, quantiles.lower, quantiles.upper), curvature)
    names = SCHEMAS["effect_quantiles"].names[1:]
    fit.runs["effect_quantiles"] = dict(zip(names, (QUANTILES, *values), strict=True))
    fit.runs["simex_curves"] = {
        "quantile": np.repeat(QUANTILES, len(NOISE_MULTIPLES)),
        "noise_multiple": np.tile(NOISE_MULTIPLES, len(QUANTILES)),
        "simulated": as_reported(quantiles.simulated.T.ravel(), curvature),
        "fitted": as_reported(quantiles.fitted.T.ravel(), curvature),
    }
    fit.runs["launch_policies"] = {
        "rule": ["p_value"] * len(ALPHAS) + ["posterior"],
        "alpha": np.append(ALPHAS, np.nan),
        **upcoming.policies(cost),
    }
    if groups := list(describe_groups(pooled)):
        names = SCHEMAS["effect_groups"].names[1:]
        fit.runs["effect_groups"] = dict(zip(names, zip(*groups, strict=True), strict=True))
    codes = []
    if not pooled.distribution.has_signal:
        codes.append("no_signal")
        fit.runs["launch_policies"]["is_best"] = False
        for name in fit.runs.keys() & _NEEDS_SIGNAL.keys():
            fit.runs[name] |= dict.fromkeys(_NEEDS_SIGNAL[name], np.nan)
    if np.isnan(wins["exaggeration_ratio"]):
        codes.append("wins_gain_nothing" if is_win.any() else "no_wins")
    return codes
