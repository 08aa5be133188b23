{#- Every tarelift_* var that the user set, known or not, so that the library can catch a misspelt one. -#}
{% macro tarelift__unrendered_vars() %}
    {% set project_vars = adapter.config.vars.to_dict() %}
    {% set given = {} %}
    {% for scope in [project_vars, project_vars.get('tarelift') or {}, adapter.config.cli_vars] %}
        {% for name, value in scope.items() if (name | string).startswith('tarelift_') %}
            {% do given.update({name: value}) %}
        {% endfor %}
    {% endfor %}
    {% do return(given) %}
{% endmacro %}


{#- A var as JSON can hold it: YAML's dates become text, and Jinja such as env_var() is rendered throughout. -#}
{% macro tarelift__plain(value) %}
    {% if value is string %}
        {% do return(render(value)) %}
    {% elif value is mapping %}
        {% set plain = {} %}
        {% for key, own in value.items() %}
            {% do plain.update({key | string: tarelift.tarelift__plain(own)}) %}
        {% endfor %}
        {% do return(plain) %}
    {% elif value is sequence %}
        {% set plain = [] %}
        {% for own in value %}
            {% do plain.append(tarelift.tarelift__plain(own)) %}
        {% endfor %}
        {% do return(plain) %}
    {% endif %}
    {% do return(value if value is none or value is number else value | string) %}
{% endmacro %}


{% macro tarelift__json_literal(value) %}
    {%- do return("'" ~ tojson(value, sort_keys=true) | replace("'", "''") ~ "'") -%}
{% endmacro %}
