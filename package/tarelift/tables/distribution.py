"""The tables that describe a metric's effect distribution and the decisions that follow from it."""

from typing import Any

import numpy as np

from tarelift.arrays import Bools, Floats
from tarelift.effects.curves import NOISE_MULTIPLES, QUANTILES
from tarelift.effects.decisions import ALPHAS, Programme
from tarelift.effects.distribution import Quantiles
from tarelift.schema import COUNT, FLAG, NUMBER, TEXT, schema
from tarelift.settings import Settings
from tarelift.tables.columns import join_statuses
from tarelift.tables.pooling import Pooled
from tarelift.tables.scale import as_reported, reported_moments

Run = dict[str, Any]

SCHEMAS = {
    "effect_quantiles": schema(
        (TEXT, "metric"), (NUMBER, "quantile observed effect effect_lower effect_upper")
    ),
    "simex_curves": schema((TEXT, "metric"), (NUMBER, "quantile noise_multiple simulated fitted")),
    "metrics": schema(
        (TEXT, "metric"),
        (COUNT, "n_experiments"),
        (TEXT, "status"),
        (FLAG, "higher_is_better"),
        (TEXT, "modelled_as"),
        (NUMBER, "effect_mean effect_sd effect_sd_lower effect_sd_upper share_improving observed_win_rate"),
        (NUMBER, "false_win_rate exaggeration_ratio median_power prior_mean prior_sd std_error_exponent"),
    ),
    "launch_policies": schema(
        (TEXT, "metric rule"),
        (NUMBER, "alpha launch_rate expected_gain false_launch_rate"),
        (FLAG, "is_best"),
    ),
}


def quantile_rows(quantiles: Quantiles, is_log: bool) -> Run:
    values = quantiles.observed, quantiles.effect, quantiles.lower, quantiles.upper
    names = SCHEMAS["effect_quantiles"].names[2:]
    return {"quantile": QUANTILES, **dict(zip(names, as_reported(values, is_log), strict=True))}


def curve_rows(quantiles: Quantiles, is_log: bool) -> Run:
    return {
        "quantile": np.repeat(QUANTILES, len(NOISE_MULTIPLES)),
        "noise_multiple": np.tile(NOISE_MULTIPLES, len(QUANTILES)),
        "simulated": as_reported(quantiles.simulated.T.ravel(), is_log),
        "fitted": as_reported(quantiles.fitted.T.ravel(), is_log),
    }


def metric_row(
    pooled: Pooled,
    programme: Programme,
    settings: Settings,
    is_log: bool,
    is_win: Bools,
    claimed: Floats,
    shrunk: Floats,
) -> Run:
    """`claimed` and `shrunk` are the experiments' adjusted and shrunk means, as reported."""
    distribution, level = pooled.distribution, settings.interval_level
    means, sds = distribution.moments()
    prior_mean, prior_sd = reported_moments(
        np.median(means), np.sqrt(np.mean(sds**2) + means.var() + distribution.shift_sd**2), is_log
    )
    doubt = distribution.noise_variance_sd * np.sqrt(1.5) * np.array([[-1], [0], [1]])
    ends = np.quantile(np.sqrt(np.maximum(sds**2 + doubt, 0)), [(1 - level) / 2, (1 + level) / 2])
    spreads = np.array([min(ends[0], np.median(sds)), np.median(sds), max(ends[1], np.median(sds))])
    # The effects spread at least as far as their posterior means, which hold outliers that no family fits.
    lower, sd, upper = np.maximum(
        reported_moments(np.median(means), spreads, is_log)[1], shrunk.std() * np.array([0, 1, 1])
    )
    claimed_total, true_total = claimed[is_win].sum(), shrunk[is_win].sum()
    is_real = claimed_total * true_total > 0
    return {
        "status": join_statuses(
            "" if distribution.has_signal else "no signal found",
            "" if is_real else "wins add up to no gain" if is_win.any() else "no wins",
        ),
        "effect_mean": shrunk.mean(),
        "effect_sd": sd,
        "effect_sd_lower": lower,
        "effect_sd_upper": upper,
        "share_improving": programme.share_improving(),
        "false_win_rate": 1 - pooled.shrunk.prob_improves[is_win].mean() if is_win.any() else np.nan,
        "exaggeration_ratio": claimed_total / true_total if is_real else np.nan,
        "median_power": programme.median_power(settings.significance_level),
        "prior_mean": prior_mean,
        "prior_sd": prior_sd,
        "std_error_exponent": distribution.exponent,
    }


def policy_rows(pooled: Pooled, programme: Programme, settings: Settings, is_log: bool) -> Run:
    # A log ratio far beyond anything seen has next to no mass, but as a lift it would swamp the mean.
    ceiling = max(pooled.shrunk.upper.max(), 0) + 1
    policies = programme.policies(
        settings.launch_cost,
        lambda effect: as_reported(np.minimum(effect, ceiling), True) if is_log else effect,
    )
    gain = policies.expected_gain
    return {
        "rule": ["p_value"] * len(ALPHAS) + ["posterior"],
        "alpha": np.append(ALPHAS, np.nan),
        "launch_rate": policies.launch_rate,
        "expected_gain": gain,
        "false_launch_rate": policies.false_launch_rate,
        "is_best": np.arange(len(gain)) == gain.argmax(),
    }
