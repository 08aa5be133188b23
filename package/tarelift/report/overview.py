"""What the output tables say about the whole programme."""

from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist

from tarelift.errors import InputError
from tarelift.report.outputs import Outputs, Row

# The one-sided level of the usual test, two-sided at 5%, which other launch rules are compared with.
USUAL_ALPHA = 0.025
# The findings of which each placebo group has one, with their titles, the most pressing first.
VERDICTS = {
    "biased": "Biased",
    "overconfident": "Overconfident",
    "may_be_biased": "May be biased",
    "no_sign_of_bias": "No sign of bias",
    "not_checked": "Not checked",
}

_EFFECTS = """
create or replace temp view judged_effects as
select effects.*, bias.model is not null as is_adjusted from effects join bias using (metric, placebo_group)
"""

_SCOPE = """
from (select min(date) as first_date, max(date) as last_date from experiment_estimates),
    (select count(*) as n_placebos from placebo_estimates),
    (
        select
            count(distinct experiment_id) as n_experiments,
            count(*) as n_estimates,
            count(*) filter (not is_adjusted) as n_unadjusted,
            count(*) filter (0 not between raw_lower and raw_upper) as n_claims,
            count(*) filter (
                0 not between raw_lower and raw_upper and 0 between adjusted_lower and adjusted_upper
            ) as n_overturned
        from judged_effects
    )
"""

_GROUPS = """
create or replace temp table judged_groups as
with served as (
    select metric, placebo_group, count(*) as n_served from effects group by all
),
nearest as (
    select metric, placebo_group, level, raw_coverage, held_out_coverage from calibration
    where level = (select arg_min(level, (abs(level - $level), level)) from calibration)
)
select
    bias.*, nearest.* exclude (metric, placebo_group), served.n_served, findings.code as verdict,
    metrics.modelled_as = 'log ratio' as is_lift,
    (bias_mean > 0) = metrics.higher_is_better as flatters,
    row_number() over (
        order by list_position($verdicts, verdict), round(findings.size, 6) desc, metric, placebo_group
    ) as rank
from bias
join served using (metric, placebo_group)
join findings using (metric, placebo_group)
join metrics using (metric)
left join nearest using (metric, placebo_group)
where list_contains($verdicts, findings.code)
"""

# The metric whose wins launch most often decides launches, so it comes first.
_METRICS = """
with launched_wins as (
    select metric, count(*) filter (is_win and is_launched) as n from effects group by all
),
recorded as (
    select metric, count(is_launched) > 0 as is_recorded from experiment_estimates group by all
),
groups as (
    select metric, count(*) as n_groups, count(*) filter (n_placebos > 0) as n_checked_groups,
        sum(n_placebos)::bigint as n_placebos
    from judged_groups group by all
)
select
    metrics.*, modelled_as = 'log ratio' as is_lift, groups.* exclude (metric),
    is_recorded, metric not in (select metric from findings where code = 'no_signal') as has_signal,
    total.* exclude (metric, team, period, status),
    metric in (select metric from findings where code = 'hypothetical_launches') as is_hypothetical,
    best.rule as best_rule, best.alpha as best_alpha, best.expected_gain as best_gain,
    best.launch_rate as best_launch_rate, best.false_launch_rate as best_false_rate,
    usual.expected_gain as usual_gain, usual.launch_rate as usual_launch_rate,
    usual.false_launch_rate as usual_false_rate
from metrics
join launched_wins using (metric)
join recorded using (metric)
join groups using (metric)
join (from impact where team = 'all' and period = 'all') as total using (metric)
left join (from launch_policies where is_best) as best using (metric)
left join (from launch_policies where alpha = $usual) as usual using (metric)
order by launched_wins.n desc, n_experiments desc, metric
"""

_PROBLEMS = """
select input, severity, reason, min(fix) as fix, sum(n_rows)::bigint as n_rows from input_issues
group by input, severity, reason
order by list_position(['error', 'warning'], severity), sum(n_rows) desc, input, reason limit 10
"""


@dataclass(frozen=True)
class Overview:
    """`metrics` is in reading order. `findings` holds the placebo groups that most need attention."""

    level: float
    scope: Row
    first_estimate: Row
    metrics: list[Row]
    verdicts: Counter[str]
    findings: list[Row]
    inputs: list[Row]
    problems: list[Row]


def read_overview(outputs: Outputs) -> Overview:
    """Also leaves `judged_groups`, each with its verdict and rank, and `judged_effects`."""
    outputs.rows(_EFFECTS)
    (scope,) = outputs.rows(_SCOPE)
    if not scope.n_estimates:
        raise InputError("Tarelift's tables are empty. Fill them with a full `dbt run`.")
    (first,) = outputs.rows("from judged_effects limit 1")
    level = first.interval_level
    outputs.rows(_GROUPS, level=level, verdicts=list(VERDICTS))
    verdicts = outputs.rows("select verdict, count(*) as n from judged_groups group by all")
    return Overview(
        level,
        scope,
        first,
        outputs.rows(_METRICS, usual=USUAL_ALPHA),
        Counter({row.verdict: row.n for row in verdicts}),
        outputs.rows("from judged_groups where verdict in $of order by rank limit 10", of=[*VERDICTS][:3]),
        outputs.rows("from input_summary where n_rows > 0 order by input"),
        outputs.rows(_PROBLEMS),
    )


def z_score(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)
