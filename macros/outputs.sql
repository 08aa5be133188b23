{#- One of the tables that the library fitted. Like every public table, it waits for the gate.
    `beside` holds more of its rows, which no fit made. -#}
{% macro tarelift__fitted(name, beside=none) %}
    -- depends_on: {{ ref('tarelift', 'tarelift__gate') }}
    {% set stored = tarelift.tarelift__stored(name) %}
    {% if flags.EMPTY %}
        {{ tarelift.tarelift__no_rows() }}
    {% elif beside %}
        select * exclude (place) from (
            select *, rowid as place from {{ stored }} union all by name select * from {{ beside }}
        )
        order by metric, place, experiment_id, variant, code
    {% else %}
        select * from {{ stored }}
        order by metric, rowid
    {% endif %}
{% endmacro %}


{#- A table of the stored fits, which the model tarelift__fits keeps beside its own. -#}
{% macro tarelift__stored(name) %}
    {% set fits = ref('tarelift', 'tarelift__fits') %}
    {% do return(fits.incorporate(path={'identifier': fits.identifier ~ '__' ~ name})) %}
{% endmacro %}


{#- The columns of the model's contract, and no rows. -#}
{% macro tarelift__no_rows() %}
    select
        {% for column in model.columns.values() %}
            null::{{ column.data_type }} as "{{ column.name }}"{{ ',' if not loop.last }}
        {% endfor %}
    where false
{% endmacro %}


{#- The node of one of the package's models. dbt knows the graph only once parsing is over. -#}
{% macro tarelift__node(name) %}
    {% do return(graph.nodes['model.tarelift.tarelift__' ~ name] if execute else {'columns': {}}) %}
{% endmacro %}


{#- The relation of one of the package's models, if it has been built. It adds no edge to the graph. -#}
{% macro tarelift__existing(name) %}
    {% set node = tarelift.tarelift__node(name) %}
    {% do return(adapter.get_relation(node.database, node.schema, node.alias) if execute else none) %}
{% endmacro %}


{#- Each public table's relation and docs, by its name. -#}
{% macro tarelift__public_tables() %}
    {% set tables = {} %}
    {% for node in (graph.nodes.values() if execute else []) %}
        {% if node.resource_type == 'model' and node.fqn[:2] in (['tarelift', 'marts'], ['tarelift', 'history']) %}
            {% set columns = {} %}
            {% for column in node.columns.values() %}
                {% do columns.update({column.name: column.description}) %}
            {% endfor %}
            {% do tables.update({
                node.name: {'relation': node.relation_name, 'description': node.description, 'columns': columns}
            }) %}
        {% endif %}
    {% endfor %}
    {% do return(tables) %}
{% endmacro %}


{#- Makes a node wait for every mart. dbt draws its edges before it knows the graph, so they are spelled out. -#}
{% macro tarelift__after_marts() %}
    {% for name in [
        'backtests',
        'bias',
        'bias_slopes',
        'calibration',
        'effect_groups',
        'effect_quantiles',
        'effects',
        'experiment_estimates',
        'findings',
        'impact',
        'input_issues',
        'input_summary',
        'launch_policies',
        'looks',
        'metrics',
        'panel_paths',
        'panel_totals',
        'placebo_checks',
        'placebo_estimates',
        'plans',
        'segment_effects',
        'metric_pairs',
        'decisions',
        'simex_curves',
    ] %}
        {% do ref('tarelift', 'tarelift__' ~ name) %}
    {% endfor %}
{% endmacro %}
