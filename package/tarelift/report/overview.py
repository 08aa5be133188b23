"""What kind of work the tables describe, and the views of them that every part of the report shares."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from tarelift.errors import InputError
from tarelift.report.outputs import Outputs, Row

# The one-sided level of the usual test, two-sided at 5%, which other launch rules are compared with.
USUAL_ALPHA = 0.025
# What a placebo group can show, the most pressing first. All but `too_few` are codes of findings.
VERDICTS = {
    "biased": "biased",
    "overconfident": "overconfident",
    "may_be_biased": "may be biased",
    "no_sign_of_bias": "no sign of bias",
    "too_few": "too few placebos",
    "not_checked": "not checked",
}

_SCOPE = """
from (
        select count(*) as n_estimates, count(distinct experiment_id) as n_experiments,
            min(date) as first_date, max(date) as last_date, min(interval_level) as level
        from effects
    ),
    (select count(*) as n_placebos from placebo_estimates),
    (select count(is_launched) > 0 as has_launches from experiment_estimates),
    (select count(distinct experiment_id) as n_unknown_launches from input_issues where is_launch_unknown),
    (select bool_or(is_primary) as has_primary, count(guardrail) > 0 as has_guardrails from metrics),
    (select count(*) > 0 as is_simulated from findings where code = 'simulated_data')
"""

# Without a primary metric, the one whose wins launch most often is taken to decide launches.
_METRICS = """
create or replace temp table judged_metrics as
with counted as (
    select metric, count(*) as n_estimates, count(*) filter (is_win and is_launched) as n_launched_wins
    from effects group by all
),
recorded as (
    select metric, count(is_launched) > 0 as is_recorded from experiment_estimates group by all
)
select
    metrics.*, modelled_as = 'log ratio' or coalesce(unit, '') = 'relative lift' as is_lift,
    if(higher_is_better, 1, -1) as sign, n_estimates, is_recorded,
    metric not in (select metric from findings where code = 'no_signal') as has_signal,
    total.* exclude (metric, team, period, status),
    best.expected_gain as rule_gain, best.launch_rate as rule_rate, best.false_launch_rate as rule_false_rate,
    best.break_even_cost, usual.expected_gain as usual_gain, usual.launch_rate as usual_rate,
    usual.false_launch_rate as usual_false_rate,
    row_number() over (
        order by is_primary desc, guardrail is null or not $has_primary, n_launched_wins desc,
            n_estimates desc, metric
    ) as metric_rank
from metrics
join counted using (metric)
join recorded using (metric)
left join (from impact where team = 'all' and period = 'all') as total using (metric)
left join (from launch_policies where rule = 'posterior') as best using (metric)
left join (from launch_policies where alpha = $usual) as usual using (metric)
"""

# `best` is the estimate that conclusions rest on. Studies need not be alike, so theirs is not the shrunk one.
# `advice` is the variant's decision. Without a primary metric to decide on, it is each metric's own rule.
_EFFECTS = """
create or replace temp view judged_effects as
with staged as (
    select
        effects.* replace (
            if(is_adjusted, adjusted_mean, null) as adjusted_mean,
            if(is_adjusted, adjusted_lower, null) as adjusted_lower,
            if(is_adjusted, adjusted_upper, null) as adjusted_upper
        ),
        is_adjusted, is_lift, unit, sign, metric_rank, guardrail,
        reason, expected_gain, prob_best, value_of_waiting,
        if({has_guardrails}, prob_guardrails_hold, null) as prob_guardrails_hold,
        coalesce(if({is_studies}, null, shrunk_mean), effects.adjusted_mean, raw_estimate) as best,
        coalesce(if({is_studies}, null, shrunk_lower), effects.adjusted_lower) as best_lower,
        coalesce(if({is_studies}, null, shrunk_upper), effects.adjusted_upper) as best_upper,
        case
            when is_holdout then 'holdout'
            when is_running then 'running'
            when is_recorded and is_launched then 'launched'
            when experiment_id in (select experiment_id from input_issues where is_launch_unknown)
                then 'launch unknown'
            when is_recorded then 'not launched'
            when is_launched and {is_programme} then 'best win'
        end as stage,
        case
            when {is_studies} or is_holdout then null
            when {has_primary} or recommendation is not null then recommendation
            when has_signal and shrunk_mean is not null
                then if(sign * shrunk_mean > launch_cost, 'launch', 'do not launch')
        end as advice
    from effects
    join (select metric, placebo_group, model is not null as is_adjusted from bias)
        using (metric, placebo_group)
    join judged_metrics using (metric)
    left join (select experiment_id, variant, recommendation from decisions) using (experiment_id, variant)
    left join (
        select * exclude (recommendation) from decisions
        where not {is_studies} and ({has_primary} or recommendation is not null)
    ) using (experiment_id, variant, metric)
)
select *,
    -- Where many effects are exactly zero an interval may end there, give or take rounding.
    (best_upper - best_lower) / 1000 as rounding,
    case when best_lower > rounding then 1 when best_upper < -rounding then -1 else 0 end as direction,
    case
        when direction = 0 then 'unclear'
        when {is_studies} then if(direction > 0, 'increase', 'decrease')
        else if(direction = sign, 'helps', 'harms')
    end as result
from staged
"""

_GROUPS = """
create or replace temp table judged_groups as
with served as (
    select metric, placebo_group, count(*) as n_served from effects group by all
),
nearest as (
    select metric, placebo_group, level, raw_coverage, held_out_coverage from calibration
    where level = (select arg_min(level, (abs(level - $level), level)) from calibration)
),
thin as (
    select distinct metric, placebo_group, true as is_thin from findings
    where code in ('few_placebos', 'identical_placebos')
)
select
    bias.*, nearest.* exclude (metric, placebo_group), n_served, is_lift, unit, metric_rank,
    if(is_thin and code = 'no_sign_of_bias', 'too_few', code) as verdict,
    row_number() over (
        order by metric_rank > 1, list_position($verdicts, verdict), round(findings.size, 6) desc, metric,
            placebo_group
    ) as group_rank
from bias
join served using (metric, placebo_group)
join findings using (metric, placebo_group)
join judged_metrics using (metric)
left join nearest using (metric, placebo_group)
left join thin using (metric, placebo_group)
where list_contains($verdicts, code)
"""

# A check passes unless it is well outside its interval, but only one that is inside is said to have held.
_BACKTESTS = """
create or replace temp view judged_backtests as
select
    backtests.* replace (
        case when verdict = 'holds' and realised_total not between predicted_lower and predicted_upper
            then 'near' else verdict end as verdict
    ),
    is_lift, unit, metric_rank
from backtests join judged_metrics using (metric)
"""


@dataclass(frozen=True)
class Overview:
    """`metrics` is in reading order: the primary one, its guardrails, then the rest."""

    kind: Literal["programme", "experiment", "studies"]
    scope: Row
    metrics: list[Row]

    @property
    def lead(self) -> Row:
        return self.metrics[0]


def read_overview(outputs: Outputs) -> Overview:
    """Also leaves the views `judged_metrics`, `judged_effects`, `judged_groups` and `judged_backtests`."""
    (scope,) = outputs.rows(_SCOPE)
    if not scope.n_estimates:
        raise InputError("Tarelift's tables are empty. Fill them with a full `dbt run`.")
    kind = _kind(scope)
    outputs.rows(_METRICS, usual=USUAL_ALPHA, has_primary=scope.has_primary)
    kinds = {"is_studies": kind == "studies", "is_programme": kind == "programme"}
    outputs.rows(_EFFECTS.format(**kinds, has_primary=scope.has_primary, has_guardrails=scope.has_guardrails))
    outputs.rows(_GROUPS, level=scope.level, verdicts=list(VERDICTS))
    outputs.rows(_BACKTESTS)
    return Overview(kind, scope, outputs.rows("from judged_metrics order by metric_rank"))


def _kind(scope: Row) -> Literal["programme", "experiment", "studies"]:
    """Work is taken for studies where nothing speaks of launches, and much of it went into placebos."""
    if scope.n_experiments == 1:
        return "experiment"
    speaks_of_launches = scope.has_launches or scope.n_unknown_launches or scope.has_primary
    return "programme" if speaks_of_launches or 2 * scope.n_placebos < scope.n_estimates else "studies"


def z_score(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)
