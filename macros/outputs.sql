{#- One of the tables that the library fitted. Like every public table, it waits for the gate. -#}
{% macro tarelift__fitted(name) %}
    -- depends_on: {{ ref('tarelift', 'tarelift__gate') }}
    select unnest({{ name }}, max_depth := 2) from {{ ref('tarelift', 'tarelift__fits') }}
{% endmacro %}
