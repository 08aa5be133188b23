{#- Every stored result that the history follows, in the history's columns. -#}
{% macro tarelift__history_results() %}
    {{ tarelift.tarelift__as_results('effects', {
        'experiment_id': 'experiment_id',
        'variant': 'variant',
        'measure': "if(shrunk_mean is null, 'adjusted_mean', 'shrunk_mean')",
        'value': 'coalesce(shrunk_mean, adjusted_mean)',
        'value_lower': 'coalesce(shrunk_lower, adjusted_lower)',
        'value_upper': 'coalesce(shrunk_upper, adjusted_upper)',
        'raw_value': 'raw_estimate',
        'adjusted_value': 'adjusted_mean',
        'is_win': 'is_win',
        'is_launched': 'is_launched',
    }) }}
    union all by name
    {{ tarelift.tarelift__as_results('bias', {
        'placebo_group': 'placebo_group',
        'measure': "'bias_mean'",
        'value': 'bias_mean',
        'value_lower': 'bias_mean_lower',
        'value_upper': 'bias_mean_upper',
    }) }}
    union all by name
    {{ tarelift.tarelift__as_results('metrics', {
        'measure': "'effect_sd'",
        'value': 'effect_sd',
        'value_lower': 'effect_sd_lower',
        'value_upper': 'effect_sd_upper',
    }) }}
    union all by name
    {{ tarelift.tarelift__as_results('impact', {
        'team': 'team',
        'period': 'period',
        'measure': "'shrunk_total'",
        'value': 'shrunk_total',
        'value_lower': 'shrunk_total_lower',
        'value_upper': 'shrunk_total_upper',
        'raw_value': 'claimed_total',
    }) }}
{% endmacro %}


{#- The stored rows of one output as results: `columns` maps the history's names to expressions. -#}
{% macro tarelift__as_results(name, columns) %}
    select
        'tarelift__{{ name }}' as table_name,
        metric,
        {% for alias, expression in columns.items() %}
            {{ expression }} as {{ alias }},
        {% endfor %}
        status,
        {#- Seven digits, so that a difference of rounding is no change. #}
        (hash(
            {% for column in tarelift.tarelift__node(name).columns.values() %}
                try_cast("{{ column.name }}" as {{ column.data_type | replace('double', 'float') }}),
            {% endfor %}
            true
        ) >> 1)::bigint as result_hash
    from {{ tarelift.tarelift__stored(name) }}
{% endmacro %}


{#- Whether a result has moved from its last recorded row by enough to matter: in a verdict, or in a number by
    over a twentieth of the narrower interval. At the default level that is a sixth of a standard deviation,
    which moves a normal chance by under 0.07. A fiftieth records the nightly wobble of weak metrics.
    Without an interval, any move in seven digits counts. -#}
{% macro tarelift__has_moved(new, old, numbers) %}
    {% for name in ['measure', 'status', 'is_win', 'is_launched'] %}
        ({{ new }}.{{ name }} is distinct from {{ old }}.{{ name }}) or
    {% endfor %}
    {% for name in numbers %}
        (
            (try_cast({{ new }}.{{ name }} as float) is distinct from try_cast({{ old }}.{{ name }} as float))
            and coalesce(
                20 * abs({{ new }}.{{ name }} - {{ old }}.{{ name }}) > least(
                    {{ new }}.value_upper - {{ new }}.value_lower, {{ old }}.value_upper - {{ old }}.value_lower
                ),
                true
            )
        ) {{ 'or' if not loop.last }}
    {% endfor %}
{% endmacro %}
