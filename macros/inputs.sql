{#- The ref() or source() call in an input's var, with or without its braces. None for anything else. -#}
{% macro tarelift__input_call(name) %}
    {% set given = tarelift.tarelift__unrendered_vars().get('tarelift_' ~ name) %}
    {% set pattern = '(?s)\s*(?:\{\{-?)?\s*((?:ref|source)\s*\(.*\))\s*(?:-?\}\})?\s*' %}
    {% set call = modules.re.fullmatch(pattern, given) if given is string else none %}
    {% do return(call.group(1) if call else none) %}
{% endmacro %}


{#- Only a ref() or source() needs dbt, for its lineage. The library opens files and named tables itself. -#}
{% macro tarelift__stage_input(name) %}
    {% set call = tarelift.tarelift__input_call(name) %}
    {% if call %}
        select * from {{ render('{{ ' ~ call ~ ' }}') }}
    {% else %}
        select 1 as unused where false
    {% endif %}
{% endmacro %}


{#- Stops dbt as it parses, before it has built anything. A disabled model is parsed too, and may stay. -#}
{% macro tarelift__require_duckdb() %}
    {% if target.type != 'duckdb' and model.config.enabled %}
        {% do exceptions.raise_compiler_error(
            'The Tarelift package builds on DuckDB only, and this target is ' ~ target.type ~ '. Take it out of '
            ~ 'packages.yml and dbt_packages, and use its command, which reads and writes this warehouse:\n'
            ~ '  export TARELIFT_WAREHOUSE=' ~ target.type ~ '://...\n'
            ~ '  tarelift run warehouse:your_schema.your_experiments --set write_to=tarelift\n'
            ~ '  tarelift sources tarelift --out models/tarelift_sources.yml\n'
            ~ 'Its manual has the rest, in docs/warehouses.md.'
        ) %}
    {% endif %}
{% endmacro %}
