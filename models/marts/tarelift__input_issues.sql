-- depends_on: {{ ref('tarelift__gate') }}
select
    matched.input,
    matched.source,
    matched.row_id,
    matched.severity,
    matched.reason,
    matched.fix,
    input_rows.experiment_id,
    input_rows.placebo_id,
    input_rows.metric,
    input_rows.row_as_given::varchar as row_as_given
from {{ ref('tarelift__int_matched') }} as matched
inner join {{ ref('tarelift__input_rows') }} as input_rows
    on
        matched.input = input_rows.input
        and matched.source = input_rows.source
        and matched.row_id = input_rows.row_id
where matched.severity is not null
order by matched.input, matched.source, matched.row_id
