-- Each current row of a segment, and how it stands to the overall row of its experiment or placebo.
with segmented as (
    select list(distinct input) as inputs
    from {{ ref('tarelift__input_rows') }}
    where segment is not null
),

current_rows as materialized (
    select
        input,
        source,
        row_id,
        metric,
        experiment_id,
        placebo_id,
        segment,
        std_error,
        if(input = 'placebos', placebo_id, variant) as arm,
        repeat_kind is null and issue is null as is_sound
    from {{ ref('tarelift__int_checked') }}
    where
        -- Not a join, which DuckDB may turn round to hold every row in memory.
        list_contains((select segmented.inputs from segmented), input)
        and repeat_kind is distinct from 'superseded' and not is_control
),

compared as (
    select
        *,
        bool_or(segment is null) over one_result as has_whole,
        bool_or(segment is null and is_sound and std_error is not null) over one_result
        or count(std_error) over one_result = 0 as is_whole_sound,
        -- One segment on all of an experiment's rows only says whom it was run on.
        min(coalesce(segment, '')) over one_test != max(segment) over one_test as is_split
    from current_rows
    window
        one_result as (partition by input, metric, experiment_id, arm),
        one_test as (partition by input, experiment_id, if(input = 'placebos', arm, null))
)

select
    input,
    source,
    row_id,
    has_whole,
    -- Without an overall row, a placebo's segments are placebos of their own.
    if(input = 'placebos' and is_split and not has_whole, placebo_id || '/' || segment, null) as placebo_id,
    case
        when not (is_sound and has_whole) then null
        when input = 'placebos'
            then {{ tarelift.tarelift__issue(
                'segment of a placebo', 'None is needed: the overall row stands for it.'
            ) }}
        when not is_whole_sound
            then {{ tarelift.tarelift__issue(
                'segment of a row that is set aside', 'Mend the overall row of this experiment and metric.'
            ) }}
    end as issue,
    case
        when input = 'experiments' and is_split and not has_whole
            then {{ tarelift.tarelift__issue(
                'segments have no overall row',
                'They were combined, as if each user is in just one. If not, add a row whose segment is blank.'
            ) }}
    end as caution
from compared
where segment is not null
