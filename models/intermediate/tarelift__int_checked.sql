-- Every input row, with the first thing that is wrong with it on its own.
{{ config(materialized='view') }}

with metrics as (
    select
        count(distinct metric) filter (where input = 'experiments') as n_metrics,
        min(metric) filter (where input = 'experiments') as only_metric,
        count(metric) filter (where input = 'placebos') as n_named
    from {{ ref('tarelift__input_rows') }}
),

filled as (
    select
        input_rows.* exclude (row_as_given) replace (
            case
                when input_rows.input = 'experiments' or input_rows.metric is not null then input_rows.metric
                when metrics.n_metrics <= 1 then metrics.only_metric
                when metrics.n_named = 0
                    then error(
                        'The placebos name no metric, but the experiments have ' || metrics.n_metrics
                        || '. Add a `metric` column to the placebos, or name yours in `tarelift_columns`.'
                    )
            end as metric,
            coalesce(input_rows.variant, 'treatment') as variant,
            coalesce(input_rows.true_effect, 0) as true_effect,
            nullif(input_rows.std_error, 'nan'::double) as std_error
        ),
        repeats.repeat_kind
    from {{ ref('tarelift__input_rows') }} as input_rows
    cross join metrics
    left join {{ ref('tarelift__int_repeats') }} as repeats
        on
            input_rows.input = repeats.input
            and input_rows.source = repeats.source
            and input_rows.row_id = repeats.row_id
)

select
    * exclude (problem, fix),
    case
        when repeat_kind = 'superseded' then null
        when repeat_kind = 'conflict'
            then {{ tarelift.tarelift__issue(
                'duplicate key with different values',
                'Keep one of the rows, or add a date or snapshot column that says which is last.'
            ) }}
        when repeat_kind = 'copy'
            then {{ tarelift.tarelift__issue('duplicate of a row in use', 'Remove the extra copy.') }}
        when repeat_kind = 'undated'
            then {{ tarelift.tarelift__issue(
                'duplicate key without a date or snapshot', 'Give this row one, as the others of its key have.'
            ) }}
        when problem is not null then struct_pack(reason := problem, fix := fix)
        when input = 'experiments' and experiment_id is null
            then {{ tarelift.tarelift__issue('experiment_id is missing', 'Give the row its experiment_id.') }}
        when metric is null
            then {{ tarelift.tarelift__issue('metric is missing', 'Give the row its metric.') }}
        when estimate is null or isnan(estimate)
            then {{ tarelift.tarelift__issue('estimate is missing', 'Give the estimate as a number.') }}
        when isinf(estimate) or isinf(std_error) or not isfinite(true_effect)
            then {{ tarelift.tarelift__issue(
                'estimate, std_error or true_effect is infinite', 'Look for a division by zero upstream.'
            ) }}
        when std_error <= 0
            then {{ tarelift.tarelift__issue(
                'std_error is not positive', 'Recompute it: zero usually means an empty or constant arm.'
            ) }}
    end as issue
from filled
