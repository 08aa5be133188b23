-- depends_on: {{ ref('tarelift__gate') }}
select
    experiment_id,
    variant,
    metric,
    placebo_group,
    estimate,
    std_error,
    date,
    team,
    is_launched,
    higher_is_better,
    is_ratio,
    covariates,
    counts
from {{ ref('tarelift__int_matched') }}
where input = 'experiments' and outcome = 'used'
order by metric, experiment_id, variant
