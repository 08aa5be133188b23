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
    counts,
    df,
    planned_std_error,
    first_std_error,
    n_looks,
    effect_levels,
    effect_values,
    control_n,
    treatment_n,
    planned_share
from {{ ref('tarelift__int_matched') }}
where input = 'experiments' and outcome = 'used'
order by metric, experiment_id, variant
