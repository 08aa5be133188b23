-- Every row of experiments and placebos, with the first thing that is wrong with it on its own.
{{ config(materialized='view') }}

with metrics as (
    select
        min(metric) filter (where input = 'experiments') as first_metric,
        max(metric) filter (where input = 'experiments') as last_metric,
        count(metric) filter (where input = 'placebos') as n_named
    from {{ ref('tarelift__input_rows') }}
    -- The cells of a row that could not be read may be out of place.
    where severity is distinct from 'error'
),

filled as (
    select
        input_rows.* exclude (row_as_given, unread_labels, n_rows) replace (
            case
                when input_rows.input = 'experiments' or input_rows.metric is not null then input_rows.metric
                when metrics.first_metric is not distinct from metrics.last_metric then metrics.first_metric
                when metrics.n_named = 0 and input_rows.problem is null
                    then error(
                        'The placebos name no metric, but the experiments have several, such as `'
                        || metrics.first_metric || '` and `' || metrics.last_metric
                        || '`. Add a `metric` column to the placebos, or name yours in `tarelift_columns`.'
                    )
            end as metric,
            coalesce(input_rows.variant, 'treatment') as variant,
            coalesce(input_rows.true_effect, 0) as true_effect,
            coalesce(input_rows.is_control, false) as is_control,
            coalesce(repeats.first_std_error, input_rows.first_std_error) as first_std_error,
            coalesce(repeats.n_looks, input_rows.n_looks) as n_looks,
            coalesce(repeats.half_estimate, input_rows.half_estimate) as half_estimate,
            coalesce(repeats.half_std_error, input_rows.half_std_error) as half_std_error
        ),
        repeats.repeat_kind,
        repeats.culprit
    from {{ ref('tarelift__input_rows') }} as input_rows
    cross join metrics
    left join {{ ref('tarelift__int_repeats') }} as repeats
        on
            input_rows.input = repeats.input
            and input_rows.source = repeats.source
            and input_rows.row_id = repeats.row_id
    where input_rows.input in ('experiments', 'placebos')
)

select
    * exclude (problem, fix, severity, culprit),
    coalesce(severity, '') = 'info' as is_excluded,
    case
        when culprit is not null
            then struct_pack(
                reason := 'the rows that this one replaced may not be snapshots',
                fix := culprit || ' seems to tell them apart, and only the last was used. '
                || 'If it names a segment, a variant or a metric, map it in `tarelift_columns`.'
            )
        when severity = 'warning' then struct_pack(reason := problem, fix := fix)
    end as caution,
    case
        when repeat_kind = 'superseded' then null
        when severity in ('error', 'info') then struct_pack(reason := problem, fix := fix)
        when repeat_kind = 'conflict'
            then {{ tarelift.tarelift__issue(
                'duplicate key with different values',
                'Keep one of the rows, or tell them apart by a date, snapshot or segment column.'
            ) }}
        when repeat_kind = 'copy'
            then {{ tarelift.tarelift__issue('duplicate of another row', 'Remove the extra copy.') }}
        when repeat_kind = 'undated'
            then {{ tarelift.tarelift__issue(
                'duplicate key without a readable date or snapshot',
                'Give this row one, as the others of its key have. If it is the last, it will replace them.'
            ) }}
        when input = 'experiments' and experiment_id is null
            then {{ tarelift.tarelift__issue('experiment_id is missing', 'Give the row its experiment_id.') }}
        when metric is null
            then {{ tarelift.tarelift__issue('metric is missing', 'Give the row its metric.') }}
        when is_control then null
        when estimate is null
            then {{ tarelift.tarelift__issue('estimate is missing', 'Give the estimate as a number.') }}
        -- The fits square their inputs more than once.
        when greatest(abs(estimate), abs(std_error), abs(true_effect)) > 1e30
            then {{ tarelift.tarelift__issue(
                'estimate, std_error or true_effect is infinite or over 1e30',
                'Look for a division by zero, or a placeholder.'
            ) }}
        when std_error <= 0
            then {{ tarelift.tarelift__issue(
                'std_error is not positive', 'Recompute it: zero usually means an empty or constant arm.'
            ) }}
        when std_error < 1e-30
            then {{ tarelift.tarelift__issue(
                'std_error is under 1e-30', 'Recompute it: it may be the rounding error of a constant arm.'
            ) }}
    end as issue
from filled
