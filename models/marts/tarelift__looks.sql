-- depends_on: {{ ref('tarelift__gate') }}
with seen_often as (
    select
        experiment_id,
        variant,
        metric
    from {{ ref('tarelift__int_matched') }}
    where input = 'experiments' and outcome = 'used' and segment is null and n_looks > 1
),

looks as (
    select
        input_rows.*,
        seen_often.variant as arm
    from {{ ref('tarelift__input_rows') }} as input_rows
    inner join seen_often
        on
            input_rows.experiment_id = seen_often.experiment_id
            and coalesce(input_rows.variant, 'treatment') = seen_often.variant
            and input_rows.metric = seen_often.metric
    where input_rows.segment is null and {{ tarelift.tarelift__is_look() }}
    qualify row_number() over (
        partition by input_rows.experiment_id, arm, input_rows.metric, snapshot
        order by std_error, estimate, date
    ) = 1
)

select
    experiment_id,
    arm as variant,
    metric,
    row_number() over (partition by experiment_id, arm, metric order by snapshot) as look_number,
    date,
    estimate,
    std_error
from looks
qualify count(*) over (partition by experiment_id, arm, metric) > 1
order by metric, experiment_id, variant, look_number
