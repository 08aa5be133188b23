-- Rows read equal rows used, superseded and set aside, and each of those is where it should be.
with found as (
    select
        summary.*,
        case summary.input
            when 'experiments' then (select count(*) from {{ ref('tarelift__experiment_estimates') }})
            when 'placebos' then (select count(*) from {{ ref('tarelift__placebo_estimates') }})
        end as n_estimates,
        if(summary.input = 'experiments', (select count(*) from {{ ref('tarelift__effects') }}), null)
            as n_effects,
        (
            select coalesce(sum(issues.n_rows), 0) from {{ ref('tarelift__input_issues') }} as issues
            where issues.input = summary.input and issues.severity != 'warning'
        ) as n_listed
    from {{ ref('tarelift__input_summary') }} as summary
)

select * from found
where
    n_rows is distinct from n_used + n_superseded + n_set_aside
    or n_estimates != n_used - n_controls
    or n_effects != n_estimates
    or n_listed != n_set_aside
