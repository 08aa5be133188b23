-- Every row with its placebo group and its outcome: used, control, superseded or set aside.
{#- The library names the columns that no row fills in, and is spared their steps. #}
{% set blank = blank_columns | default([]) %}
{% set of_variant = ['is_running', 'is_holdout', 'rerun_of', 'holdout_id', 'period'] %}
{% set of_variant = of_variant | reject('in', blank) | list %}
{% set filled = of_variant + ['is_launched'] %}

with parted as not materialized (
    {% if 'segment' in blank %}
        select
            *,
            false as is_part
        from {{ ref('tarelift__int_checked') }}
    {% else %}
        select
            given.* replace (
                coalesce(segments.placebo_id, given.placebo_id) as placebo_id,
                coalesce(given.issue, segments.issue) as issue,
                coalesce(segments.caution, given.caution) as caution,
                given.is_excluded or segments.issue is not null as is_excluded
            ),
            coalesce(segments.has_whole, false) as is_part
        from {{ ref('tarelift__int_checked') }} as given
        left join {{ ref('tarelift__int_segments') }} as segments
            on
                given.input = segments.input
                and given.source = segments.source
                and given.row_id = segments.row_id
    {% endif %}
),

checked as not materialized (
    select
        *,
        coalesce(repeat_kind, '') != 'superseded' as is_current,
        repeat_kind is null and issue is null and not is_control as is_sound
    from parted
),

-- Unusable placebos count here, so that an experiment never falls back to other placebos unnoticed.
named_by_placebos as (
    select
        metric,
        experiment_id
    from checked
    where
        input = 'placebos' and experiment_id is not null and placebo_group is null
        and is_current and not is_control and not is_excluded
    group by metric, experiment_id
    having count(*) >= 3
),

own_groups as materialized (
    select * from named_by_placebos
    semi join {{ ref('tarelift__input_rows') }} as input_rows
        on
            input_rows.input = 'experiments'
            and named_by_placebos.metric = input_rows.metric
            and named_by_placebos.experiment_id = input_rows.experiment_id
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

-- A launch and the like are the variant's, on every metric. A row that is set aside still tells of them.
variants as (
    select
        experiment_id,
        variant,
        segment,
        {% for name in of_variant %}
            if(min({{ name }}) = max({{ name }}), min({{ name }}), null) as {{ name }},
        {% endfor %}
        bool_or(is_launched) != bool_and(is_launched) as is_disputed,
        if(is_disputed, null, bool_or(is_launched)) as agreed
    from checked
    where
        input = 'experiments' and ({{ filled | join(' is not null or ') }} is not null)
        and is_current and repeat_kind is distinct from 'undated'
    group by experiment_id, variant, segment
),

judged as (
    select
        grouped.* exclude (issue, caution, repeat_kind, is_sound, snapshot, {{ filled | join(', ') }}),
        coalesce(grouped.is_launched, variants.agreed) as is_launched,
        {% for name in of_variant %}
            coalesce(grouped.{{ name }}, variants.{{ name }}) as {{ name }},
        {% endfor %}
        grouped.std_error is null and not placebo_groups.is_bare as lacks_error,
        -- Such a placebo is set aside through no fault of its own.
        grouped.is_sound and not lacks_error and not placebo_groups.is_serving as is_spare,
        case
            when not grouped.is_sound then grouped.issue
            when lacks_error
                then {{ tarelift.tarelift__issue(
                    'std_error is missing', 'Give the row a standard error, or the columns that imply one.'
                ) }}
            when is_spare
                then {{ tarelift.tarelift__issue(
                    'placebo serves no experiment', 'Give it the metric and placebo_group of a usable experiment.'
                ) }}
        end as issue,
        case
            when not grouped.is_sound then null
            when placebo_groups.n_placebos = 0 and grouped.placebo_group != 'all'
                then {{ tarelift.tarelift__issue(
                    'placebo group has no usable placebos', 'Add placebos to this group, or check its spelling.'
                ) }}
            when variants.is_disputed and grouped.caution is null
                then {{ tarelift.tarelift__issue(
                    'metrics disagree on whether this variant launched',
                    'Each row kept its own is_launched. Make them agree, or fill it in on one metric only.'
                ) }}
            else grouped.caution
        end as caution
    from grouped
    left join placebo_groups
        on grouped.metric = placebo_groups.metric and grouped.placebo_group = placebo_groups.placebo_group
    left join variants
        on
            if(grouped.input = 'experiments', grouped.experiment_id, null) = variants.experiment_id
            and grouped.variant = variants.variant
            and grouped.segment is not distinct from variants.segment
),

linked as (
    {% if 'rerun_of' in blank %}
        select * from judged
    {% else %}
        select
            judged.* replace (
                reruns.idea_id as idea_id,
                reruns.idea_variant as idea_variant,
                coalesce(
                    judged.caution, if(judged.is_current and not judged.is_control, reruns.caution, null)
                ) as caution
            )
        from judged
        left join {{ ref('tarelift__int_reruns') }} as reruns
            on
                if(judged.input = 'experiments', judged.experiment_id, null) = reruns.experiment_id
                and judged.variant = reruns.variant
    {% endif %}
),

-- A holdout that a launch names is one on every metric, whether or not the launch was measured there.
holdouts as (
    select distinct
        holdout_id,
        true as is_named
    from checked
    where input = 'experiments' and is_current and holdout_id != experiment_id
),

marked as (
    {% if 'holdout_id' in blank %}
        select * from linked
    {% else %}
        select linked.* replace (coalesce(linked.is_holdout, holdouts.is_named) as is_holdout)
        from linked
        left join holdouts
            on if(linked.input = 'experiments', linked.experiment_id, null) = holdouts.holdout_id
    {% endif %}
)

select
    * exclude (is_current, is_excluded, lacks_error, issue, caution),
    case
        when not is_current then 'superseded'
        when issue is not null then 'set aside'
        when is_control then 'control'
        else 'used'
    end as outcome,
    case
        when issue is not null then if(is_excluded, 'info', 'error')
        when caution is not null then 'warning'
    end as severity,
    coalesce(issue.reason, caution.reason) as reason,
    coalesce(issue.fix, caution.fix) as fix
from marked
