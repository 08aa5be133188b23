-- What became of each input's rows. Stops the run before any fit if the experiments are mostly unusable.
with outcomes as (
    select
        input,
        outcome,
        severity,
        is_control,
        is_part,
        reason || '. ' || fix as explanation,
        count(*) as n
    from {{ ref('tarelift__int_matched') }}
    group by all
    union all by name
    -- Each of these stands for many unit rows, or cells of a panel.
    select
        input,
        case when severity is null then 'used' when severity != 'warning' then 'set aside' end as outcome,
        severity,
        if(severity = 'warning', 1, n_rows) as n
    from {{ ref('tarelift__input_rows') }}
    where input not in ('experiments', 'placebos')
    union all by name
    select
        input,
        'warning' as severity,
        count(*) as n
    from {{ ref('tarelift__int_suspects') }}
    group by input
    union all by name
    select unnest(['experiments', 'placebos']) as input
),

counted as (
    select
        input,
        {% for name, condition in [
            ('n_rows', "outcome is not null"),
            ('n_used', "outcome in ('used', 'control')"),
            ('n_superseded', "outcome = 'superseded'"),
            ('n_set_aside', "outcome = 'set aside'"),
            ('n_controls', "outcome = 'control'"),
            ('n_warnings', "severity = 'warning'"),
            ('n_unusable', "severity = 'error' and not is_control and not is_part"),
            ('n_estimates', "outcome = 'used' and not is_part"),
        ] %}
            coalesce(sum(n) filter (where {{ condition }}), 0)::bigint as {{ name }},
        {% endfor %}
        first(explanation order by severity asc, n desc, explanation asc) as usual_reason
    from outcomes
    group by input
)

select * exclude (n_unusable, n_estimates, usual_reason)
from counted
where
    case
        when input != 'experiments' or {{ 'true' if flags.EMPTY else 'false' }} then true
        when n_rows = 0 then error('The experiments have no rows. Check the var that names them.')
        when n_unusable > n_estimates
            then error(
                n_unusable || ' of ' || (n_unusable + n_estimates) || ' experiments are unusable, '
                || 'which is over half. The usual reason: ' || usual_reason
            )
        when n_estimates = 0 then error('No experiment is left. The usual reason: ' || usual_reason)
        else true
    end
