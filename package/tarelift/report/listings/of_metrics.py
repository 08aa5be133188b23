"""The tables that sum up metrics, and plan their next tests."""

from tarelift.report.answers.checks import CHECKS, OUTCOMES
from tarelift.report.listings.listing import (
    CLAIMED,
    DELIVERED,
    METRIC,
    NOTE,
    OWN_NOTE,
    Column,
    Listing,
    column,
    picture,
    with_interval,
    with_metrics,
    worded,
)
from tarelift.report.overview import Overview

# A share of a loss, or one far from 0 to 1, would mislead.
_SHARE_REAL = """
    case when has_signal and sign * own.claimed_total > 0
        and own.shrunk_total / own.claimed_total between 0 and 1.05
        then least(own.shrunk_total / own.claimed_total, 1) end as share_real
"""


def metrics(overview: Overview) -> Listing:
    name = METRIC | {"link": {"view": "metric", "by": ["metric"]}, "isDull": False}
    fields = "metric, unit, is_lift, n_estimates, effect_mean, effect_sd"
    columns = [name, column("count", "Estimates", "n_estimates")]
    if overview.kind == "studies":
        columns += [column("effect", "Mean effect", "effect_mean"), column("size", "Spread", "effect_sd")]
    else:
        fields += f""",
            case when is_primary then 'primary' when guardrail is not null then 'guardrail' end as role,
            if(higher_is_better, 'higher', 'lower') as better_when, n_launches, claimed_total, shrunk_total,
            shrunk_total_lower, shrunk_total_upper, {_SHARE_REAL}, share_improving, {OWN_NOTE}"""
        columns += [
            column("tag", "Role", "role"),
            column("name", "Better when", "better_when"),
            _launches(overview),
            *(CLAIMED, DELIVERED, picture(raw=CLAIMED, shrunk=DELIVERED)),
            column("share", "Share real", "share_real"),
            column("share", "Truly improve", "share_improving"),
            NOTE,
        ]
    return Listing("metrics", fields, "judged_metrics as own", "metric_rank", columns)


def impact(by: str, overview: Overview) -> Listing:
    """`by` is team or period."""
    other, order = ("period", "own.n_launches desc, team") if by == "team" else ("team", "period")
    return Listing(
        "impact",
        f"""{by}, metric, unit, is_lift, own.n_launches, own.claimed_total, own.shrunk_total,
        own.shrunk_total_lower, own.shrunk_total_upper, {_SHARE_REAL},
        if(abs(own.company_total - own.shrunk_total) > 1e-9 * abs(own.shrunk_total), own.company_total, null)
            as company_total,
        own.company_total_lower, own.company_total_upper, own.value_total, own.value_total_lower,
        own.value_total_upper""",
        with_metrics(f"(from impact where {by} != 'all' and {other} = 'all')"),
        f"metric_rank, {order}",
        [
            column("name", by.capitalize(), by, link={"view": "experiments", "by": ["metric", by]}),
            *(METRIC, _launches(overview)),
            *(CLAIMED, DELIVERED, picture(raw=CLAIMED, shrunk=DELIVERED)),
            column("share", "Share real", "share_real"),
            *(
                with_interval("Company-wide", "company_total"),
                with_interval("Worth", "value_total", kind="plain"),
            ),
        ],
    )


def levels() -> Listing:
    return Listing(
        "effect_groups",
        """covariate, level, metric, unit, is_lift, own.n_experiments, own.effect_mean, own.effect_sd,
        own.share_improving""",
        with_metrics("effect_groups"),
        "metric_rank, covariate desc, level",
        [
            *(column("name", "Covariate", "covariate"), column("name", "Level", "level"), METRIC),
            *(
                column("count", "Experiments", "n_experiments"),
                column("effect", "Mean effect", "effect_mean"),
            ),
            *(column("size", "Spread", "effect_sd"), column("share", "Truly improve", "share_improving")),
        ],
    )


def backtests() -> Listing:
    predicted, realised = (
        with_interval("Predicted", "predicted_total", "predicted"),
        column("effect", "Realised", "realised_total"),
    )
    return Listing(
        "backtests",
        f"""{worded("check_name", CHECKS)} as against, holdout_id, metric, unit, is_lift,
        {worded("verdict", OUTCOMES)} as forecast, n, claimed_total, predicted_total, predicted_lower,
        predicted_upper, realised_total, if(holdout_id is null, raw_coverage, null) as raw_coverage,
        if(holdout_id is null, coverage, null) as coverage, if(verdict is null, status, null) as note""",
        "judged_backtests",
        "metric_rank, check_name, holdout_id",
        [
            *(column("name", "Against", "against", below="holdout_id"), METRIC),
            *(column("tag", "The forecast", "forecast"), column("count", "Results", "n")),
            *(CLAIMED, predicted, realised, picture(raw=CLAIMED, shrunk=predicted, adjusted=realised)),
            *(
                column("share", "Raw covers", "raw_coverage"),
                column("share", "Forecast covers", "coverage"),
            ),
            NOTE | {"isBelow": True},
        ],
    )


def pairs() -> Listing:
    effects = with_interval("Effects correlate", "effect_correlation", kind="plain")
    noise = column("plain", "Noise correlates", "noise_correlation")
    return Listing(
        "metric_pairs",
        """metric, other_metric, own.n_experiments, effect_correlation, effect_correlation_lower,
        effect_correlation_upper, noise_correlation, slope""",
        with_metrics("metric_pairs"),
        "metric_rank, abs(effect_correlation) desc, other_metric",
        [
            *(METRIC, column("name", "Other metric", "other_metric")),
            *(column("count", "Experiments", "n_experiments"), effects, noise),
            *(picture(shrunk=effects, placebo=noise), column("plain", "Slope", "slope")),
        ],
    )


def plans() -> Listing:
    return Listing(
        "plans",
        """metric, unit, is_lift, traffic_multiple, round(traffic)::bigint as traffic, std_error, prob_win,
        expected_gain, gain_per_traffic, if(is_best, 'best', null) as choice""",
        with_metrics("plans"),
        "metric_rank, traffic_multiple",
        [
            *(
                METRIC,
                column("multiple", "Traffic", "traffic_multiple"),
                column("count", "Units", "traffic"),
            ),
            *(
                column("size", "Standard error", "std_error"),
                column("chance", "Chance of a win", "prob_win"),
            ),
            column("effect", "Gain of a test", "expected_gain"),
            column("effect", "Gain for its traffic", "gain_per_traffic"),
            column("tag", "Choice", "choice"),
        ],
    )


def rules() -> Listing:
    return Listing(
        "launch_policies",
        """if(alpha is null, 'shrunk estimate', 'one-sided p below ' || alpha) as launch_on, metric, unit,
        is_lift, launch_rate, false_launch_rate, expected_gain""",
        with_metrics("launch_policies"),
        "metric_rank, alpha nulls first",
        [
            *(
                column("name", "Launch on", "launch_on"),
                METRIC,
                column("share", "Launches", "launch_rate"),
            ),
            column("share", "Of those, don't help", "false_launch_rate"),
            column("effect", "Gain of a test", "expected_gain"),
        ],
    )


def _launches(overview: Overview) -> Column:
    return column("count", "Launches" if overview.lead.is_recorded else "Wins", "n_launches")
