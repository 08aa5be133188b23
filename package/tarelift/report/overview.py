"""What the output tables say about the whole programme."""

from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist

from tarelift.errors import InputError
from tarelift.report.outputs import Outputs, Row

# The one-sided level of the usual test, two-sided at 5%, which other launch rules are compared with.
USUAL_ALPHA = 0.025
# The standard errors by which placebos must be off for a plain verdict: 1%, two-sided.
_CLEAR = 2.576

_UNADJUSTED = "not adjusted"

_SCOPE = """
from (select min(date) as first_date, max(date) as last_date from experiment_estimates),
    (select count(*) as n_placebos from placebo_estimates),
    (
        select
            count(distinct experiment_id) as n_experiments,
            count(*) as n_estimates,
            count(*) filter (starts_with(status, $unadjusted)) as n_unadjusted,
            count(*) filter (0 not between raw_lower and raw_upper) as n_claims,
            count(*) filter (
                0 not between raw_lower and raw_upper and 0 between adjusted_lower and adjusted_upper
            ) as n_overturned
        from effects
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
),
measured as (
    select
        bias.*, nearest.* exclude (metric, placebo_group), served.n_served,
        metrics.modelled_as = 'log ratio' as is_lift,
        (bias_mean > 0) = metrics.higher_is_better as flatters,
        abs(bias_mean) * 2 * $z / nullif(bias_mean_upper - bias_mean_lower, 0) as shift,
        -- The binomial likelihood ratio. A normal approximation would condemn a group for one miss.
        case when raw_coverage < level then 2 * bias.n_placebos * (
            raw_coverage * ln(greatest(raw_coverage, 1e-9) / level)
            + (1 - raw_coverage) * ln((1 - raw_coverage) / (1 - level))
        ) end as shortfall
    from bias
    join served using (metric, placebo_group)
    join metrics using (metric)
    left join nearest using (metric, placebo_group)
),
judged as (
    select *, case
        when n_placebos = 0 or bias_mean is null then 'unchecked'
        when 0 not between bias_mean_lower and bias_mean_upper and shift > $clear then 'biased'
        when shortfall > $clear * $clear then 'overconfident'
        when 0 not between bias_mean_lower and bias_mean_upper then 'suspect'
        else 'clean'
    end as verdict
    from measured
)
select *, row_number() over (
    order by
        list_position(['biased', 'overconfident', 'suspect', 'clean', 'unchecked'], verdict),
        round(shift, 6) desc, metric, placebo_group
) as rank
from judged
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
    is_recorded, metrics.status not like '%no signal%' as has_signal,
    total.* exclude (metric, team, period, status),
    total.status like '%hypothetical%' as is_hypothetical,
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
    """`metrics` is in reading order. `findings` holds the placebo groups that most need attention.

    `inputs` and `problems` are empty for the library's results, where an unusable row raises.
    """

    level: float
    scope: Row
    first_estimate: Row
    metrics: list[Row]
    verdicts: Counter[str]
    findings: list[Row]
    inputs: list[Row]
    problems: list[Row]


def read_overview(outputs: Outputs) -> Overview:
    """Also leaves the table `judged_groups`: each placebo group with its verdict and rank."""
    (scope,) = outputs.rows(_SCOPE, unadjusted=_UNADJUSTED)
    if not scope.n_estimates:
        raise InputError("Tarelift's tables are empty. Fill them with a full `dbt run`.")
    (first,) = outputs.rows("from effects limit 1")
    level = first.interval_level
    outputs.rows(_GROUPS, level=level, z=z_score(level), clear=_CLEAR)
    verdicts = outputs.rows("select verdict, count(*) as n from judged_groups group by all")
    was_checked = "input_summary" in outputs.names
    return Overview(
        level,
        scope,
        first,
        outputs.rows(_METRICS, usual=USUAL_ALPHA),
        Counter({row.verdict: row.n for row in verdicts}),
        outputs.rows("from judged_groups where verdict not in ('clean', 'unchecked') order by rank limit 10"),
        outputs.rows("from input_summary where n_rows > 0 order by input") if was_checked else [],
        outputs.rows(_PROBLEMS) if was_checked else [],
    )


def is_adjusted(effect: Row) -> bool:
    return not effect.status.startswith(_UNADJUSTED)


def z_score(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)
