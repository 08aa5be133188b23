"""The page's tables: a query for each, and how its script shows the fields. A download has every field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tarelift.report.answers.checks import CHECKS, OUTCOMES
from tarelift.report.outputs import Outputs
from tarelift.report.overview import VERDICTS, Overview, z_score
from tarelift.report.wording import level_name
from tarelift.sql import literal

Column = dict[str, Any]
RANK = "priority_rank"
_EXPERIMENT = {"view": "experiment", "by": ["experiment_id", "variant", "metric"]}
_GROUP = {"view": "group", "by": ["metric", "placebo_group"]}


@dataclass(frozen=True)
class Listing:
    """`table` has all the rows. The page holds at `most` so many, by `priority`, and never leaves out the
    first `n_needed` while it can make room by leaving out digits or the `spare` fields."""

    table: str
    fields: str
    source: str
    order: str
    columns: Sequence[Column]
    filters: Mapping[str, str] = field(default_factory=dict)
    priority: str = ""
    most: int = 50_000
    n_needed: int = 0
    spare: Sequence[str] = ()

    def ranked(self, most: int | None = None) -> str:
        """A query for its first rows by priority, or all, in the order of showing. Each has its `RANK`."""
        rank = f"row_number() over (order by {self.priority or self.order}) as {RANK}"
        cut = "" if most is None else f"qualify {RANK} <= {most}"
        return f"select {self.fields}, {rank} from {self.source} {cut} order by {self.order}"

    def layout(self) -> dict[str, Any]:
        return {"table": self.table, "columns": self.columns, "filters": self.filters}


def _column(kind: str, title: str, *fields: str, **more: Any) -> Column:
    """`kind` names a format in formats.js. Of `more`:

    `link` is the view that a cell leads to, and `below` a field to show under it. `isBelow` puts the column
    under its row, and `isDull` hides it where all rows are alike. Columns with a field in `needs` make a
    second table, of the rows that have it.
    """
    return {"kind": kind, "title": title, "fields": fields, **more}


def _ranged(title: str, middle: str, prefix: str = "", kind: str = "effect") -> Column:
    return _column(kind, title, middle, f"{prefix or middle}_lower", f"{prefix or middle}_upper")


def _picture(**stages: Column) -> Column:
    """The intervals of other columns, drawn side by side in the colours that the keywords name."""
    first, *_ = stages.values()
    return _column(
        "picture", "", *first["fields"], stages={name: own["fields"] for name, own in stages.items()}
    )


def _worded(name: str, words: Mapping[str, str]) -> str:
    cases = " ".join(f"when {literal(code)} then {literal(text)}" for code, text in words.items())
    return f"case {name} {cases} else {name} end"


def _launches(overview: Overview) -> Column:
    return _column("count", "Launches" if overview.lead.is_recorded else "Wins", "n_launches")


def _with_metrics(table: str) -> str:
    return f"{table} as own join judged_metrics using (metric)"


_METRIC = _column("name", "Metric", "metric", below="unit", isDull=True)
_VARIANT = _column("name", "Variant", "variant", isDull=True)
_ID = _column("name", "Experiment", "experiment_id", link=_EXPERIMENT)
_NOTE = _column("prose", "Note", "note")
_RAW, _SHRUNK = _ranged("Raw", "raw_estimate", "raw"), _ranged("Shrunk", "shrunk_mean", "shrunk")
_CLAIMED, _DELIVERED = (
    _column("effect", "Claimed", "claimed_total"),
    _ranged("Likely delivered", "shrunk_total"),
)
_OWN_NOTE = "nullif(own.status, 'ok') as note"
# A share of a loss, or one far from 0 to 1, would mislead.
_SHARE_REAL = """
    case when has_signal and sign * own.claimed_total > 0
        and own.shrunk_total / own.claimed_total between 0 and 1.05
        then least(own.shrunk_total / own.claimed_total, 1) end as share_real
"""

# A variant's decision rides on its row of the metric that decides it, which spares a second copy of the ids.
_DECISION = (
    *(_VARIANT, _column("tag", "Advice", "advice"), _column("prose", "Reason", "reason")),
    _column("effect", "Expected gain", "expected_gain"),
    _column("chance", "Chance it is best", "prob_best"),
    _column("chance", "Guardrails hold", "prob_guardrails_hold"),
    _column("size", "Value of waiting", "value_of_waiting"),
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


def listings(outputs: Outputs, overview: Overview) -> dict[str, Listing]:
    """By the name that the views know them by, those that most deserve the room first."""
    level = overview.scope.level
    found = {
        "effects": _effects(outputs, overview),
        "metrics": _metrics(overview),
        "groups": _groups(level),
        "inputs": _inputs(),
        "issues": _issues(),
        "findings": _findings(overview),
        "teams": _impact("team", overview),
        "periods": _impact("period", overview),
        "levels": _levels(),
        "backtests": _backtests(),
        "pairs": _pairs(),
        "plans": _plans(),
        "rules": _rules(),
        "markets": _markets(),
        "placebos": _placebos(level),
        "segments": segments(level),
        "looks": looks(level),
    }
    of_launches = ("backtests", "teams", "periods", "levels", "plans", "rules")
    return {name: own for name, own in found.items() if overview.kind != "studies" or name not in of_launches}


def _effects(outputs: Outputs, overview: Overview) -> Listing:
    adjusted = _ranged("Adjusted", "adjusted_mean", "adjusted")
    result = _column("chance", "Chance it helps", "prob_improves", below="result")
    if overview.kind == "studies":
        result = _column("tag", "Result, as adjusted", "result")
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
            *(_ID, _VARIANT, _METRIC, _RAW, adjusted, _SHRUNK),
            _picture(raw=_RAW, adjusted=adjusted, shrunk=_SHRUNK),
            result,
            _column("tag", "Stage", "stage"),
            _column("tag", "Advice", "advice"),
            _column("date", "Date", "date", below="team")
            if overview.scope.first_date
            else _column("name", "Team", "team"),
            _NOTE | {"isDull": True, "isBelow": True},
            *(column | {"needs": "reason"} for column in _DECISION),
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


def _metrics(overview: Overview) -> Listing:
    name = _METRIC | {"link": {"view": "metric", "by": ["metric"]}, "isDull": False}
    fields = "metric, unit, is_lift, n_estimates, effect_mean, effect_sd"
    columns = [name, _column("count", "Estimates", "n_estimates")]
    if overview.kind == "studies":
        columns += [_column("effect", "Mean effect", "effect_mean"), _column("size", "Spread", "effect_sd")]
    else:
        fields += f""",
            case when is_primary then 'primary' when guardrail is not null then 'guardrail' end as role,
            if(higher_is_better, 'higher', 'lower') as better_when, n_launches, claimed_total, shrunk_total,
            shrunk_total_lower, shrunk_total_upper, {_SHARE_REAL}, share_improving, {_OWN_NOTE}"""
        columns += [
            _column("tag", "Role", "role"),
            _column("name", "Better when", "better_when"),
            _launches(overview),
            *(_CLAIMED, _DELIVERED, _picture(raw=_CLAIMED, shrunk=_DELIVERED)),
            _column("share", "Share real", "share_real"),
            _column("share", "Truly improve", "share_improving"),
            _NOTE,
        ]
    return Listing("metrics", fields, "judged_metrics as own", "metric_rank", columns)


def _groups(level: float) -> Listing:
    mean = _ranged("Average bias", "bias_mean")
    return Listing(
        "bias",
        f"""placebo_group, metric, unit, is_lift, {_worded("verdict", VERDICTS)} as finding, bias_mean,
        bias_mean_lower, bias_mean_upper, bias_sd, bias_sd_lower, bias_sd_upper, raw_coverage,
        held_out_coverage, n_placebos, n_served as n_estimates, model, {_OWN_NOTE}""",
        "judged_groups as own",
        "group_rank",
        [
            *(_column("name", "Method", "placebo_group", link=_GROUP), _METRIC),
            *(_column("tag", "Finding", "finding"), mean, _picture(adjusted=mean)),
            _ranged("Spread of bias", "bias_sd", kind="size"),
            _column("share", f"Raw {level_name(level)} covers", "raw_coverage"),
            _column("share", "Adjusted covers", "held_out_coverage"),
            _column("count", "Placebos", "n_placebos"),
            _column("count", "Estimates", "n_estimates"),
            _NOTE | {"isBelow": True},
        ],
        {"metric": "Metric", "finding": "Finding"},
    )


def _placebos(level: float) -> Listing:
    estimate = _ranged("Estimate", "estimate")
    return Listing(
        "placebo_checks",
        f"""placebo_id, placebo_group, metric, unit, is_lift, estimate, std_error, {_bounds(level)},
        nullif(true_effect, 0) as true_effect, held_out_z, held_out_p_value,
        case when is_outlier then 'outlier' when not is_used then 'not used' end as flag""",
        "placebo_checks join judged_groups using (metric, placebo_group)",
        "not is_outlier, metric_rank, held_out_p_value, placebo_group, placebo_id, estimate, std_error",
        [
            _column("name", "Placebo", "placebo_id"),
            *(_column("name", "Method", "placebo_group", link=_GROUP, isDull=True), _METRIC),
            *(estimate, _picture(placebo=estimate), _column("effect", "Known effect", "true_effect")),
            *(_column("plain", "Held-out z", "held_out_z"), _column("tag", "Flag", "flag")),
        ],
    )


def _inputs() -> Listing:
    titles = {
        "n_rows": "Rows read",
        "n_used": "Used",
        "n_superseded": "Replaced by a later snapshot",
        "n_set_aside": "Set aside",
        "n_warnings": "Warnings",
    }
    columns = [
        _column("name", "Input", "input"),
        *(_column("count", title, name) for name, title in titles.items()),
    ]
    return Listing("input_summary", "*", "(from input_summary where n_rows > 0)", "input", columns)


def _issues() -> Listing:
    """Taking the rows of each reason in turn keeps a rare reason from being crowded out."""
    return Listing(
        "input_issues",
        """input, parse_filename(source) as source, line,
        case when line is null and input in ('experiments', 'placebos') then row_id end as data_row, n_rows,
        coalesce(experiment_id, placebo_id) as id, metric, cells, reason, fix,
        if(severity = 'warning', 'still used', 'set aside') as outcome""",
        """(
            select *, row_number() over (partition by reason order by input, source, row_id) as turn
            from input_issues
        )""",
        "input, source, row_id, reason, id",
        [
            *(_column("name", "Source", "source"), _column("ordinal", "Line", "line")),
            *(_column("count", "Data row", "data_row"), _column("count", "Rows", "n_rows", isDull=True)),
            _column("name", "Id", "id"),
            _column("name", "Metric", "metric", isDull=True),
            *(_column("prose", title, title.lower()) for title in ("Cells", "Reason", "Fix")),
            _column("tag", "Outcome", "outcome"),
        ],
        {"input": "Input", "reason": "Reason", "outcome": "Outcome"},
        "turn, reason",
        most=10_000,
    )


def _findings(overview: Overview) -> Listing:
    of_launches = "('hypothetical_launches', 'no_wins', 'wins_gain_nothing')"
    return Listing(
        "findings",
        "severity, code, metric, placebo_group, experiment_id, variant, message, advice",
        f"""(
            select own.*, metric_rank, row_number() over (partition by code order by metric_rank, own) as turn
            from {_with_metrics("findings")} where {overview.kind != "studies"} or code not in {of_launches}
        )""",
        "severity desc, experiment_id is not null, metric_rank, code, placebo_group, experiment_id, variant",
        [
            *(_column("tag", "Severity", "severity"), _METRIC),
            _column("name", "Method", "placebo_group", link=_GROUP),
            _ID,
            *(_column("prose", "Finding", "message", below="code"), _column("prose", "Advice", "advice")),
        ],
        {"metric": "Metric", "severity": "Severity", "code": "Code"},
        "turn, code",
        most=10_000,
    )


def _impact(by: str, overview: Overview) -> Listing:
    """`by` is team or period."""
    other, order = ("period", "own.n_launches desc, team") if by == "team" else ("team", "period")
    return Listing(
        "impact",
        f"""{by}, metric, unit, is_lift, own.n_launches, own.claimed_total, own.shrunk_total,
        own.shrunk_total_lower, own.shrunk_total_upper, {_SHARE_REAL}, own.company_total,
        own.company_total_lower, own.company_total_upper, own.value_total, own.value_total_lower,
        own.value_total_upper""",
        _with_metrics(f"(from impact where {by} != 'all' and {other} = 'all')"),
        f"metric_rank, {order}",
        [
            _column("name", by.capitalize(), by, link={"view": "experiments", "by": ["metric", by]}),
            *(_METRIC, _launches(overview)),
            *(_CLAIMED, _DELIVERED, _picture(raw=_CLAIMED, shrunk=_DELIVERED)),
            _column("share", "Share real", "share_real"),
            *(_ranged("Company-wide", "company_total"), _ranged("Worth", "value_total", kind="plain")),
        ],
    )


def _levels() -> Listing:
    return Listing(
        "effect_groups",
        """covariate, level, metric, unit, is_lift, own.n_experiments, own.effect_mean, own.effect_sd,
        own.share_improving""",
        _with_metrics("effect_groups"),
        "metric_rank, covariate desc, level",
        [
            *(_column("name", "Covariate", "covariate"), _column("name", "Level", "level"), _METRIC),
            *(
                _column("count", "Experiments", "n_experiments"),
                _column("effect", "Mean effect", "effect_mean"),
            ),
            *(_column("size", "Spread", "effect_sd"), _column("share", "Truly improve", "share_improving")),
        ],
    )


def _backtests() -> Listing:
    predicted, realised = (
        _ranged("Predicted", "predicted_total", "predicted"),
        _column("effect", "Realised", "realised_total"),
    )
    return Listing(
        "backtests",
        f"""{_worded("check_name", CHECKS)} as against, holdout_id, metric, unit, is_lift,
        {_worded("verdict", OUTCOMES)} as forecast, n, claimed_total, predicted_total, predicted_lower,
        predicted_upper, realised_total, if(holdout_id is null, raw_coverage, null) as raw_coverage,
        if(holdout_id is null, coverage, null) as coverage, if(verdict is null, status, null) as note""",
        "judged_backtests",
        "metric_rank, check_name, holdout_id",
        [
            *(_column("name", "Against", "against", below="holdout_id"), _METRIC),
            *(_column("tag", "The forecast", "forecast"), _column("count", "Results", "n")),
            *(_CLAIMED, predicted, realised, _picture(raw=_CLAIMED, shrunk=predicted, adjusted=realised)),
            *(
                _column("share", "Raw covers", "raw_coverage"),
                _column("share", "Forecast covers", "coverage"),
            ),
            _NOTE | {"isBelow": True},
        ],
    )


def _pairs() -> Listing:
    effects = _ranged("Effects correlate", "effect_correlation", kind="plain")
    noise = _column("plain", "Noise correlates", "noise_correlation")
    return Listing(
        "metric_pairs",
        """metric, other_metric, own.n_experiments, effect_correlation, effect_correlation_lower,
        effect_correlation_upper, noise_correlation, slope""",
        _with_metrics("metric_pairs"),
        "metric_rank, abs(effect_correlation) desc, other_metric",
        [
            *(_METRIC, _column("name", "Other metric", "other_metric")),
            *(_column("count", "Experiments", "n_experiments"), effects, noise),
            *(_picture(shrunk=effects, placebo=noise), _column("plain", "Slope", "slope")),
        ],
    )


def _plans() -> Listing:
    return Listing(
        "plans",
        """metric, unit, is_lift, traffic_multiple, round(traffic)::bigint as traffic, std_error, prob_win,
        expected_gain, gain_per_traffic, if(is_best, 'best', null) as choice""",
        _with_metrics("plans"),
        "metric_rank, traffic_multiple",
        [
            *(
                _METRIC,
                _column("multiple", "Traffic", "traffic_multiple"),
                _column("count", "Units", "traffic"),
            ),
            *(
                _column("size", "Standard error", "std_error"),
                _column("chance", "Chance of a win", "prob_win"),
            ),
            _column("effect", "Gain of a test", "expected_gain"),
            _column("effect", "Gain for its traffic", "gain_per_traffic"),
            _column("tag", "Choice", "choice"),
        ],
    )


def _rules() -> Listing:
    return Listing(
        "launch_policies",
        """if(alpha is null, 'shrunk estimate', 'one-sided p below ' || alpha) as launch_on, metric, unit,
        is_lift, launch_rate, false_launch_rate, expected_gain""",
        _with_metrics("launch_policies"),
        "metric_rank, alpha nulls first",
        [
            *(
                _column("name", "Launch on", "launch_on"),
                _METRIC,
                _column("share", "Launches", "launch_rate"),
            ),
            _column("share", "Of those, don't help", "false_launch_rate"),
            _column("effect", "Gain of a test", "expected_gain"),
        ],
    )


def _markets() -> Listing:
    return Listing(
        "panel_totals",
        """experiment_id, variant, metric, unit, is_lift, cohort, n_units, estimate, observed_total,
        incremental_total, incremental_total_lower, incremental_total_upper, detectable_effect""",
        _with_metrics("panel_totals"),
        "metric_rank, experiment_id, variant, cohort",
        [
            *(_ID, _VARIANT, _METRIC, _column("name", "Cohort", "cohort", isDull=True)),
            *(_column("count", "Treated units", "n_units"), _column("effect", "Estimate", "estimate")),
            _column("plain", "Observed total", "observed_total"),
            _ranged("Added by treatment", "incremental_total", kind="plain"),
            _column("size", "Could detect", "detectable_effect"),
        ],
    )


def segments(level: float) -> Listing:
    return Listing(
        "segment_effects",
        f"""experiment_id, variant, metric, unit, is_lift, segment, raw_estimate, raw_std_error,
        {_bounds(level, "raw", "raw_estimate", "raw_std_error")}, shrunk_mean, shrunk_lower, shrunk_upper,
        {_OWN_NOTE}""",
        _with_metrics("segment_effects"),
        "metric_rank, experiment_id, variant, segment",
        [_column("name", "Segment", "segment"), _RAW, _SHRUNK, _picture(raw=_RAW, shrunk=_SHRUNK), _NOTE],
    )


def looks(level: float) -> Listing:
    raw = _ranged("Raw", "estimate")
    return Listing(
        "looks",
        f"""experiment_id, variant, metric, unit, is_lift, look_number, date, estimate, std_error,
        {_bounds(level)}""",
        _with_metrics("looks"),
        "metric_rank, experiment_id, variant, look_number",
        [
            _column("count", "Look", "look_number"),
            _column("date", "Date", "date"),
            *(raw, _picture(raw=raw)),
        ],
    )


def _bounds(
    level: float, prefix: str = "estimate", middle: str = "estimate", error: str = "std_error"
) -> str:
    margin = f"{z_score(level)} * {error}"
    return f"{middle} - {margin} as {prefix}_lower, {middle} + {margin} as {prefix}_upper"
