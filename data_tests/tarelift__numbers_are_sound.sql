-- In every mart: numbers are finite, intervals run upwards, and chances lie between 0 and 1.
{{ tarelift.tarelift__after_marts() }}
select
    null::varchar as table_name,
    null::varchar as failure
where false
{% for name, table in tarelift.tarelift__public_tables().items() if name != 'tarelift__history' %}
    {% set failures = [] %}
    {% for column in tarelift.tarelift__node(name.removeprefix('tarelift__')).columns.values()
        if column.data_type == 'double' %}
        {% do failures.append('not isfinite(' ~ column.name ~ ')') %}
        {% if column.name.endswith('_lower') %}
            {% do failures.append(column.name ~ ' > ' ~ column.name | replace('_lower', '_upper')) %}
        {% elif modules.re.search('^(prob|share)_|(_prob|_rate|power|p_value|coverage)$', column.name) %}
            {% do failures.append(column.name ~ ' not between 0 and 1') %}
        {% endif %}
    {% endfor %}
    {% if failures %}
        union all
        select distinct
            '{{ name }}' as table_name,
            case
                {% for failure in failures %}
                    when {{ failure }} then '{{ failure }}'
                {% endfor %}
            end as failure
        from {{ table.relation }}
        where failure is not null
    {% endif %}
{% endfor %}
