{#- The vars that say where an input is, without their prefix. Each has a staging model. -#}
{% macro tarelift__input_names() %}
    {% do return(['experiments', 'placebos']) %}
{% endmacro %}


{#- The relation that an input's var names, as SQL. None if the var is unset or names files. -#}
{% macro tarelift__input_relation(name) %}
    {% set given = var('tarelift_' ~ name, none) %}
    {% if given is not string %}
        {% do return(none) %}
    {% endif %}
    {% set given = given | trim %}
    {% if modules.re.match('(ref|source)\s*\(', given) %}
        {% do return(render('{{ ' ~ given ~ ' }}')) %}
    {% endif %}
    {% set part = '(?:"[^"]+"|\w+)' %}
    {% set is_name = modules.re.fullmatch(part ~ '(?:\.' ~ part ~ '){1,2}', given) %}
    {% set is_file = modules.re.search('(?i)\.(csv|tsv|txt|tab|parquet|pq|jsonl?|ndjson|xls[xmb]?|ods|gz|zst)$', given) %}
    {#- An ephemeral model renders as a CTE's name, and any model under --empty as a subquery. -#}
    {% set is_rendered = given.startswith(('__dbt__cte__', '(select ')) %}
    {% do return(given if is_rendered or (is_name and not is_file) else none) %}
{% endmacro %}


{% macro tarelift__stage_input(name) %}
    {% set relation = tarelift.tarelift__input_relation(name) %}
    {% if relation %}
        select * from {{ relation }}
    {% else %}
        select 1 as unused where false
    {% endif %}
{% endmacro %}
