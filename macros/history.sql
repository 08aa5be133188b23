{#- Raise this only when old rows would be misread. A new column needs no new version: old rows get NULL. -#}
{% macro tarelift__history_format() %}
    {% do return(1) %}
{% endmacro %}


{#- A hook ahead of all other work: an older release must not add to a history that it can't read. -#}
{% macro tarelift__check_history_format() %}
    {% set node, known = tarelift.tarelift__node('history'), tarelift.tarelift__history_format() %}
    {% if execute and adapter.get_relation(node.database, node.schema, node.alias) %}
        select error(
            'tarelift__history has format version ' || max(format_version) || ', and this release reads up to '
            || '{{ known }}. Upgrade Tarelift, or rename the table to begin a new history.'
        )
        from {{ node.relation_name }}
        having max(format_version) > {{ known }}
    {% endif %}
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
        hash(
            {% for column in tarelift.tarelift__node(name).columns.values() %}
                try_cast("{{ column.name }}" as {{ column.data_type | replace('double', 'float') }}),
            {% endfor %}
            true
        ) >> 1 as result_hash
    from {{ tarelift.tarelift__stored(name) }}
    semi join causes using (metric)
{% endmacro %}
