-- Every input row with its placebo group and its outcome: used, superseded or set aside.
with checked as not materialized (
    select
        *,
        coalesce(repeat_kind, '') != 'superseded' as is_current,
        repeat_kind is null and issue is null as is_sound
    from {{ ref('tarelift__int_checked') }}
),

-- Unusable placebos count here, so that an experiment never falls back to other placebos unnoticed.
own_groups as (
    select
        metric,
        experiment_id
    from checked
    where experiment_id is not null and is_current
    group by metric, experiment_id
    having
        bool_or(input = 'experiments')
        and count(*) filter (where input = 'placebos' and placebo_group is null) >= 3
),

grouped as not materialized (
    select
        checked.* replace (
            coalesce(checked.placebo_group, own_groups.experiment_id, 'all') as placebo_group
        )
    from checked
    left join own_groups
        on checked.metric = own_groups.metric and checked.experiment_id = own_groups.experiment_id
),

placebo_groups as (
    select
        metric,
        placebo_group,
        count(*) filter (where input = 'placebos') as n_placebos,
        n_placebos > 0 and count(std_error) filter (where input = 'placebos') = 0 as is_bare,
        bool_or(input = 'experiments' and std_error is not null)
        or (is_bare and bool_or(input = 'experiments')) as is_serving
    from grouped
    where is_sound
    group by metric, placebo_group
),

judged as (
    select
        grouped.* exclude (issue, repeat_kind, is_sound),
        case
            when not grouped.is_sound then grouped.issue
            when grouped.std_error is null and not placebo_groups.is_bare
                then {{ tarelift.tarelift__issue(
                    'std_error is missing', 'Give the row a standard error, or the columns that imply one.'
                ) }}
            when not placebo_groups.is_serving
                then {{ tarelift.tarelift__issue(
                    'placebo serves no experiment', 'Give it the metric and placebo_group of a usable experiment.'
                ) }}
        end as issue,
        case
            when placebo_groups.n_placebos = 0 and grouped.placebo_group != 'all'
                then {{ tarelift.tarelift__issue(
                    'placebo group has no usable placebos', 'Add placebos to this group, or check its spelling.'
                ) }}
        end as caution
    from grouped
    left join placebo_groups
        on grouped.metric = placebo_groups.metric and grouped.placebo_group = placebo_groups.placebo_group
)

select
    * exclude (is_current, issue, caution),
    case when not is_current then 'superseded' when issue is null then 'used' else 'set aside' end as outcome,
    case
        when issue is not null then 'error'
        when is_current and caution is not null then 'warning'
    end as severity,
    coalesce(issue.reason, caution.reason) as reason,
    coalesce(issue.fix, caution.fix) as fix
from judged
