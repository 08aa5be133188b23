-- What became of each input's rows. Stops the run before any fit if the experiments are mostly unusable.
with counted as (
    select
        inputs.input,
        count(matched.outcome) as n_rows,
        count(*) filter (where matched.outcome = 'used') as n_used,
        count(*) filter (where matched.outcome = 'superseded') as n_superseded,
        count(*) filter (where matched.outcome = 'set aside') as n_set_aside,
        mode(matched.reason || '. ' || matched.fix) filter (where matched.severity = 'error') as usual_reason
    from (values ('experiments'), ('placebos')) as inputs (input)
    left join {{ ref('tarelift__int_matched') }} as matched on inputs.input = matched.input
    group by inputs.input
)

select * exclude (usual_reason)
from counted
where
    case
        when input = 'placebos' then true
        when n_rows = 0 then error('The experiments have no rows. Check `tarelift_experiments`.')
        when n_set_aside > n_used
            then error(
                n_set_aside || ' of ' || (n_set_aside + n_used) || ' experiments are unusable, '
                || 'which is over half. The usual reason: ' || usual_reason
            )
        else true
    end
