-- depends_on: {{ ref('tarelift__gate') }}
select
    placebo_id,
    metric,
    placebo_group,
    experiment_id,
    paired_with,
    estimate,
    std_error,
    true_effect,
    date,
    is_ratio,
    covariates,
    counts,
    df
from {{ ref('tarelift__int_matched') }}
where input = 'placebos' and outcome = 'used'
order by
    metric, placebo_group, placebo_id, experiment_id, estimate, std_error, true_effect,
    paired_with, date, covariates, counts, is_ratio, df
