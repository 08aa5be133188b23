{#- One of the tables that the library fitted. Like every public table, it waits for the gate. -#}
{% macro tarelift__fitted(name) %}
    -- depends_on: {{ ref('tarelift', 'tarelift__gate') }}
    select unnest({{ name }}, max_depth := 2) from {{ ref('tarelift', 'tarelift__fits') }}
{% endmacro %}


{#- Each public table's name, and its relation. dbt knows the graph only once parsing is over. -#}
{% macro tarelift__public_tables() %}
    {% set tables = {} %}
    {% for node in (graph.nodes.values() if execute else []) %}
        {% if node.resource_type == 'model' and node.fqn[:2] in (['tarelift', 'marts'], ['tarelift', 'history']) %}
            {% do tables.update({node.name: node.relation_name}) %}
        {% endif %}
    {% endfor %}
    {% do return(tables) %}
{% endmacro %}
