-- depends_on: {{ ref('tarelift__gate') }}
with issues as (
    select
        input,
        source,
        row_id,
        severity,
        reason,
        fix
    from {{ ref('tarelift__int_matched') }}
    where severity is not null
    union all by name
    select
        *,
        'warning' as severity
    from {{ ref('tarelift__int_suspects') }}
    union all by name
    select
        input,
        source,
        row_id,
        severity,
        problem as reason,
        fix
    from {{ ref('tarelift__input_rows') }}
    where input not in ('experiments', 'placebos') and severity is not null
)

select
    issues.input,
    issues.source,
    issues.row_id,
    coalesce(input_rows.n_rows, 1) as n_rows,
    issues.severity,
    issues.reason,
    issues.fix,
    input_rows.experiment_id,
    input_rows.placebo_id,
    input_rows.metric,
    input_rows.row_as_given::varchar as row_as_given,
    input_rows.line,
    -- A reason names a column by the input's header, or else by Tarelift's name for it.
    coalesce(
        nullif(
            array_to_string([
                header || ' = "' || coalesce(
                    input_rows.row_as_given::json ->> ('/' || replace(replace(header, '~', '~0'), '/', '~1')),
                    ''
                ) || '"'
                for header in json_keys(input_rows.row_as_given)
                if contains(' ' || replace(issues.reason, ',', '') || ' ', ' ' || header || ' ')
                or header = '(fits no column)' and issues.reason = 'row does not fit the columns'
            ], ', '),
            ''
        ),
        if(contains(issues.reason, 'std_error'), 'std_error = ' || input_rows.std_error, null)
    ) as cells,
    coalesce(input_rows.unread_is_launched, false) as is_launch_unknown
from {{ ref('tarelift__input_rows') }} as input_rows
inner join issues
    on
        input_rows.input = issues.input
        and input_rows.source = issues.source
        and input_rows.row_id = issues.row_id
order by issues.input, issues.source, issues.row_id, issues.reason
