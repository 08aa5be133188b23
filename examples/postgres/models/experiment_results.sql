select
    test_key as experiment_id,
    'conversion' as metric,
    lift as estimate,
    lift_se as std_error,
    squad as team,
    ended_on as date,
    shipped as is_launched
from {{ ref('platform_export') }}
where kind = 'ab'
