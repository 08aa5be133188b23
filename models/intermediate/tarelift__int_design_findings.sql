-- What the designs found in making the estimates that are in use.
-- depends_on: {{ ref('tarelift__gate') }}
{{ config(materialized='view') }}

with found as (
    {{ tarelift.tarelift__design_rows(
        ref('tarelift__int_matched'),
        'findings',
        {'code': 'varchar', 'severity': 'varchar', 'message': 'varchar', 'advice': 'varchar'}
    ) }}
)

select
    code,
    severity,
    metric,
    placebo_group,
    experiment_id,
    variant,
    message,
    advice,
    null::double as size
from found
order by metric, experiment_id, variant, code
