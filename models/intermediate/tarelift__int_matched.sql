-- Every row with its placebo group and its outcome: used, control, superseded or set aside.
{% set of_variant = ['is_running', 'is_holdout', 'rerun_of', 'holdout_id', 'period'] %}

with segmented as materialized (
    select distinct input
    from {{ ref('tarelift__input_rows') }}
    where segment is not null
),

-- Where there are segments: what else each result has.
wholes as materialized (
    select
        input,
        metric,
        experiment_id,
        if(input = 'placebos', placebo_id, variant) as arm,
        bool_or(segment is null) as has_whole,
        bool_or(segment is null and repeat_kind is null and issue is null and std_error is not null)
        or count(std_error) = 0 as has_sound_whole,
        -- One segment on all of an experiment's rows only says whom it was run on.
        min(min(coalesce(segment, ''))) over one_test != max(max(coalesce(segment, ''))) over one_test as is_split
    from {{ ref('tarelift__int_checked') }}
    where
        input in (select segmented.input from segmented)
        and repeat_kind is distinct from 'superseded' and not is_control
    group by input, metric, experiment_id, arm
    window one_test as (partition by input, experiment_id, if(input = 'placebos', arm, null))
),

parted as not materialized (
    select
        given.* replace (
            if(
                given.input = 'placebos' and wholes.is_split and not wholes.has_whole,
                given.placebo_id || '/' || given.segment,
                given.placebo_id
            ) as placebo_id
        ),
        given.input = 'experiments' and wholes.is_split and not wholes.has_whole as is_orphan,
        case
            when given.issue is not null or given.repeat_kind is not null or given.is_control then null
            when wholes.has_whole and given.input = 'placebos'
                then {{ tarelift.tarelift__issue(
                    'segment of a placebo', 'None is needed: the overall row stands for it.'
                ) }}
            when wholes.has_whole and not wholes.has_sound_whole
                then {{ tarelift.tarelift__issue(
                    'segment of a row that is set aside', 'Mend the overall row of this experiment and metric.'
                ) }}
        end as of_whole
    from {{ ref('tarelift__int_checked') }} as given
    left join wholes
        on
            if(given.segment is null, null, given.input) = wholes.input
            and given.metric = wholes.metric
            and given.experiment_id is not distinct from wholes.experiment_id
            and if(given.input = 'placebos', given.placebo_id, given.variant) is not distinct from wholes.arm
),

checked as not materialized (
    select
        * exclude (of_whole) replace (coalesce(issue, of_whole) as issue, is_excluded or of_whole is not null as is_excluded),
        coalesce(repeat_kind, '') != 'superseded' as is_current,
        repeat_kind is null and issue is null and of_whole is null and not is_control as is_sound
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
        input = 'experiments' and (is_launched is not null or {{ of_variant | join(' is not null or ') }} is not null)
        and is_current and repeat_kind is distinct from 'undated'
    group by experiment_id, variant, segment
),

judged as (
    select
        grouped.* exclude (
            issue, caution, repeat_kind, is_sound, is_orphan, snapshot, idea_id, idea_variant, is_launched,
            {{ of_variant | join(', ') }}
        ),
        reruns.idea_id,
        reruns.idea_variant,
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
            when grouped.is_orphan
                then {{ tarelift.tarelift__issue(
                    'segments have no overall row',
                    'They were combined as if each user is in just one. If not, add a row whose segment is blank.'
                ) }}
            when placebo_groups.n_placebos = 0 and grouped.placebo_group != 'all'
                then {{ tarelift.tarelift__issue(
                    'placebo group has no usable placebos', 'Add placebos to this group, or check its spelling.'
                ) }}
            when variants.is_disputed and grouped.caution is null
                then {{ tarelift.tarelift__issue(
                    'metrics disagree on whether this variant launched',
                    'Each row kept its own is_launched. Make them agree, or fill it in on one metric only.'
                ) }}
            else coalesce(grouped.caution, reruns.caution)
        end as caution
    from grouped
    left join placebo_groups
        on grouped.metric = placebo_groups.metric and grouped.placebo_group = placebo_groups.placebo_group
    left join variants
        on
            if(grouped.input = 'experiments', grouped.experiment_id, null) = variants.experiment_id
            and grouped.variant = variants.variant
            and grouped.segment is not distinct from variants.segment
    left join {{ ref('tarelift__int_reruns') }} as reruns
        on
            if(grouped.input = 'experiments', grouped.experiment_id, null) = reruns.experiment_id
            and grouped.variant = reruns.variant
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
from judged
