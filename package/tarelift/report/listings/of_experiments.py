"""The tables whose rows are experiments, or parts of them."""

from tarelift.report.listings.listing import (
    ID,
    METRIC,
    NOTE,
    OWN_NOTE,
    RAW,
    SHRUNK,
    VARIANT,
    Listing,
    bounds,
    column,
    picture,
    with_interval,
    with_metrics,
)
from tarelift.report.outputs import Outputs
from tarelift.report.overview import Overview

# A variant's decision rides on its row of the metric that decides it, which spares a second copy of the ids.
_DECISION = (
    *(VARIANT, column("tag", "Advice", "advice"), column("prose", "Reason", "reason")),
    column("effect", "Expected gain", "expected_gain"),
    column("chance", "Chance it is best", "prob_best"),
    column("chance", "Guardrails hold", "prob_guardrails_hold"),
    column("size", "Value of waiting", "value_of_waiting"),
)

MOST_EXPERIMENTS = 100_000
# One row stands for each experiment and each launch: that of the first metric that it has.
_RANKED_EFFECTS = """(
    select *,
        row_number() over (
            partition by experiment_id, if(is_launched, variant, null) order by metric_rank, variant
        ) = 1 as is_needed,
        row_number() over (partition by metric order by abs(best) desc, experiment_id, variant) as size_rank
    from judged_effects
)"""
_NEEDED = "select count(distinct (experiment_id, if(is_launched, variant, null))) as n from effects"


def effects(outputs: Outputs, overview: Overview) -> Listing:
    adjusted = with_interval("Adjusted", "adjusted_mean", "adjusted")
    result = column("chance", "Chance it helps", "prob_improves", below="result")
    if overview.kind == "studies":
        result = column("tag", "Result, as adjusted", "result")
    return Listing(
        "effects",
        """experiment_id, variant, metric, unit, is_lift, raw_estimate, raw_std_error, raw_lower, raw_upper,
        adjusted_mean, adjusted_lower, adjusted_upper, shrunk_mean, shrunk_lower, shrunk_upper,
        round(prob_improves, 3) as prob_improves, result, stage, advice, team, date, period, placebo_group,
        nullif(status, 'ok') as note, reason, expected_gain, round(prob_best, 3) as prob_best,
        round(prob_guardrails_hold, 3) as prob_guardrails_hold, value_of_waiting""",
        _RANKED_EFFECTS,
        "metric_rank, is_holdout, sign * best desc, experiment_id, variant",
        [
            *(ID, VARIANT, METRIC, RAW, adjusted, SHRUNK),
            picture(raw=RAW, adjusted=adjusted, shrunk=SHRUNK),
            result,
            column("tag", "Stage", "stage"),
            column("tag", "Advice", "advice"),
            column("date", "Date", "date", below="team")
            if overview.scope.first_date
            else column("name", "Team", "team"),
            NOTE | {"isDull": True, "isBelow": True},
            *(own | {"needs": "reason"} for own in _DECISION),
        ],
        {
            **{name: name.capitalize() for name in ("metric", "result", "stage", "advice", "team", "period")},
            "placebo_group": "Method",
        },
        """not (is_needed and is_launched), not is_needed, metric_rank > 1, not is_launched,
        result != 'harms', size_rank, metric_rank""",
        most=3 * MOST_EXPERIMENTS // 2,
        n_needed=min(outputs.rows(_NEEDED)[0].n, 2 * MOST_EXPERIMENTS),
        spare=("raw_lower", "raw_upper", "adjusted_lower", "adjusted_upper", "expected_gain", "prob_best"),
    )


def segments(level: float) -> Listing:
    return Listing(
        "segment_effects",
        f"""experiment_id, variant, metric, unit, is_lift, segment, raw_estimate, raw_std_error,
        {bounds(level, "raw", "raw_estimate", "raw_std_error")}, shrunk_mean, shrunk_lower, shrunk_upper,
        {OWN_NOTE}""",
        with_metrics("segment_effects"),
        "metric_rank, experiment_id, variant, segment",
        [column("name", "Segment", "segment"), RAW, SHRUNK, picture(raw=RAW, shrunk=SHRUNK), NOTE],
    )


def looks(level: float) -> Listing:
    raw = with_interval("Raw", "estimate")
    return Listing(
        "looks",
        f"""experiment_id, variant, metric, unit, is_lift, look_number, date, estimate, std_error,
        {bounds(level)}""",
        with_metrics("looks"),
        "metric_rank, experiment_id, variant, look_number",
        [
            column("count", "Look", "look_number"),
            column("date", "Date", "date"),
            *(raw, picture(raw=raw)),
        ],
    )


def markets() -> Listing:
    return Listing(
        "panel_totals",
        """experiment_id, variant, metric, unit, is_lift, cohort, n_units, estimate, observed_total,
        incremental_total, incremental_total_lower, incremental_total_upper, detectable_effect""",
        with_metrics("panel_totals"),
        "metric_rank, experiment_id, variant, cohort",
        [
            *(ID, VARIANT, METRIC, column("name", "Cohort", "cohort", isDull=True)),
            *(column("count", "Treated units", "n_units"), column("effect", "Estimate", "estimate")),
            column("plain", "Observed total", "observed_total"),
            with_interval("Added by treatment", "incremental_total", kind="plain"),
            column("size", "Could detect", "detectable_effect"),
        ],
    )
