{#- Every tarelift_* var that the user set, known or not, so that the library can catch a misspelt one. -#}
{% macro tarelift__given_vars() %}
    {% set project_vars = adapter.config.vars.to_dict() %}
    {% set scopes = [project_vars, project_vars.get('tarelift') or {}, adapter.config.cli_vars] %}
    {% set given = {} %}
    {% for scope in scopes %}
        {% for name in scope if name.startswith('tarelift_') %}
            {% do given.update({name: var(name)}) %}
        {% endfor %}
    {% endfor %}
    {% do return(given) %}
{% endmacro %}


{% macro tarelift__json_literal(value) %}
    {%- do return("'" ~ tojson(value, sort_keys=true) | replace("'", "''") ~ "'") -%}
{% endmacro %}
