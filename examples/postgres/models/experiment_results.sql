-- The A/B tests and the A/A tests in one table, which `is_placebo` tells apart.
select
    md5(test_key)::uuid as experiment_id,
    kind = 'aa' as is_placebo,
    lift::numeric as estimate,
    lift_se::numeric as std_error,
    shipped as is_launched
from {{ ref('platform_export') }}
