-- depends_on: {{ ref('tarelift__gate') }}
with unpacked as (
    {{ tarelift.tarelift__design_rows(ref('tarelift__int_matched'), 'panel_paths', {
        'period': 'varchar',
        'period_number': 'bigint',
        'n_units': 'bigint',
        'observed': 'double',
        'counterfactual': 'double',
        'is_treated': 'boolean',
    }) }}
)

select * exclude (placebo_group) from unpacked
order by metric, experiment_id, variant, period_number
