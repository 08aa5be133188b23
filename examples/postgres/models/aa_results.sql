select
    test_key as placebo_id,
    'conversion' as metric,
    lift as estimate,
    lift_se as std_error
from {{ ref('platform_export') }}
where kind = 'aa'
