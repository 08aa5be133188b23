-- Each result is there once, under a key with no NULL in it.
{#- `tarelift sources` reads `keys` too. #}
{% set keys = {
    'effects': 'metric, experiment_id, variant',
    'experiment_estimates': "metric, experiment_id, variant, coalesce(segment,'')",
    'segment_effects': 'metric, experiment_id, variant, segment',
    'bias': 'metric, placebo_group',
    'calibration': 'metric, placebo_group, level',
    'effect_quantiles': 'metric, quantile',
    'simex_curves': 'metric, quantile, noise_multiple',
    'panel_paths': 'metric, experiment_id, variant, period',
    'plans': 'metric, traffic_multiple',
    'metric_pairs': 'metric, other_metric',
    'decisions': 'experiment_id, variant',
    'metrics': 'metric',
    'impact': 'metric, team, period',
} %}
{% for name, key in keys.items() %}
    {{ 'union all' if not loop.first }}
    select
        'tarelift__{{ name }}' as table_name,
        concat_ws(', ', {{ key }}) as result_key
    from {{ ref('tarelift__' ~ name) }}
    group by {{ key }}
    having count(*) > 1 or {{ key | replace(', ', ' is null or ') }} is null
{% endfor %}
