-- Where a result's main number is NULL, `status` says why.
{% for name, number in {
    'effects': 'adjusted_mean + shrunk_mean',
    'segment_effects': 'shrunk_mean',
    'bias': 'bias_mean',
    'metrics': 'effect_sd',
    'backtests': 'predicted_total + realised_total',
    'impact': 'shrunk_total',
}.items() %}
    {{ 'union all' if not loop.first }}
    select
        'tarelift__{{ name }}' as table_name,
        metric
    from {{ ref('tarelift__' ~ name) }}
    where status is null or (status = 'ok' and {{ number }} is null)
{% endfor %}
