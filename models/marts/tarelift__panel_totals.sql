-- depends_on: {{ ref('tarelift__gate') }}
with unpacked as (
    {{ tarelift.tarelift__design_rows(ref('tarelift__int_matched'), 'panel_totals', {
        'cohort': 'varchar',
        'n_units': 'bigint',
        'estimate': 'double',
        'observed_total': 'double',
        'incremental_total': 'double',
        'incremental_total_lower': 'double',
        'incremental_total_upper': 'double',
        'detectable_effect': 'double',
    }) }}
)

select * exclude (placebo_group) from unpacked
order by metric, experiment_id, variant, cohort
