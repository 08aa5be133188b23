{#- Hooks on the package's own models. None runs for a host's. -#}


{#- `dbt run --empty` rebuilds each table without rows. These two hooks carry the old rows across it. -#}
{% macro tarelift__set_rows_aside() %}
    {% set existing = load_relation(this) if execute and flags.EMPTY else none %}
    {% if existing and existing.is_table %}
        create or replace temporary table {{ model.name }}__kept as select * from {{ this.render() }}
    {% endif %}
{% endmacro %}


{% macro tarelift__put_rows_back() %}
    {% if execute and flags.EMPTY and config.get('materialized') == 'table' %}
        {% set kept = model.name ~ '__kept' %}
        {% set old = run_query(
            "select column_name from duckdb_columns() where database_name = 'temp' and table_name = '" ~ kept ~ "'"
        ).columns[0].values() %}
        {% set shared = adapter.get_columns_in_relation(this) | selectattr('name', 'in', old) | list %}
        {% if shared %}
            delete from {{ this.render() }};
            insert into {{ this.render() }} by name select {{ shared | join(', ', 'quoted') }} from {{ kept }}
        {% endif %}
    {% endif %}
{% endmacro %}


{#- Left alone, DuckDB keeps every table in memory until it fills most of the machine. What it needs grows
    with its threads and with `rows`, which a profile can't express. A profile's own limit stands, and a
    host's database is left alone. So is the aggregation of unit rows, which is far slower once it spills.
    During the fits it gets a `share` of that, and the workers the rest. -#}
{% macro tarelift__limit_memory(rows=none, share=1) %}
    {% set chosen = (target.config_options or {}) | list + (target.settings or {}) | list %}
    {% set is_ours = project_name == 'tarelift' and 'memory_limit' not in chosen and 'max_memory' not in chosen %}
    {% if execute and is_ours and (rows or not var('tarelift_units', none)) %}
        {% set n_rows = run_query('select count(*) from ' ~ rows)[0][0] if rows else 0 %}
        reset memory_limit;
        set memory_limit = least(
            {{ share }} * greatest(0.7, 0.3 * current_setting('threads'), 8e-8 * {{ n_rows }}),
            try_cast(replace(current_setting('memory_limit'), ' GiB', '') as double)
        ) || 'GiB'
    {% endif %}
{% endmacro %}


{#- With `tarelift_write_to`, reading the inputs may bring the history back from the other warehouse. dbt
    listed the tables before that, and would take the history for one that it has yet to create. -#}
{% macro tarelift__notice_restored_history() %}
    {% if execute and var('tarelift_write_to', none) %}
        {% set node = tarelift.tarelift__node('history') %}
        {% set path = [node.database, node.schema, node.alias] %}
        {% if not tarelift.tarelift__existing('history') and run_query(
            "from duckdb_tables() where lower(concat_ws('.', database_name, schema_name, table_name)) = lower('"
            ~ path | join('.') | replace("'", "''") ~ "')"
        ).rows %}
            {% do adapter.cache_added(api.Relation.create(*path, type='table')) %}
        {% endif %}
        {{ tarelift.tarelift__check_history_format() }}
    {% endif %}
{% endmacro %}
