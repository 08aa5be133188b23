{#- dbt builds whatever was selected, so a table can be older than one that it is made from. Each table from
    the input's rows to the history therefore notes its turn in a small table, in its own transaction. -#}


{#- A post-hook. An empty run keeps each table's rows, and so its turn. -#}
{% macro tarelift__note_build() %}
    {% if execute and not flags.EMPTY %}
        {% set builds = tarelift.tarelift__builds() %}
        {{ tarelift.tarelift__create_builds() }};
        delete from {{ builds }} where model = '{{ model.name }}';
        insert into {{ builds }}
        select '{{ model.name }}', coalesce(max(turn), 0) + 1, '{{ invocation_id }}' from {{ builds }}
    {% endif %}
{% endmacro %}


{#- A pre-hook: stops the model unless each table above it was built after all that it is made from. -#}
{% macro tarelift__require_one_run() %}
    {% if execute and not flags.EMPTY %}
        {% set above, links = [model.unique_id], [] %}
        {#- The list grows as it is read. #}
        {% for child in above %}
            {% for parent in graph.nodes[child].depends_on.nodes if parent in graph.nodes
                and 'tarelift__note_build' in graph.nodes[parent].config['post-hook'] | string %}
                {% do above.extend([parent] if parent not in above else []) %}
                {% do links.append((graph.nodes[child].name, graph.nodes[parent].name)) %}
            {% endfor %}
        {% endfor %}
        {{ tarelift.tarelift__create_builds() }};
        select error(
            'This run would mix new tables with old ones, so nothing was recorded or published. Out of date: '
            || string_agg(distinct links.child, ', ' order by links.child)
            || '. Run without a selection, or with `--select +tarelift__published`.'
        )
        from (values {{ links | join(', ') }}) as links (child, parent)
        left join {{ tarelift.tarelift__builds() }} as child_build on links.child = child_build.model
        left join {{ tarelift.tarelift__builds() }} as parent_build on links.parent = parent_build.model
        where
            links.child != '{{ model.name }}'
            and coalesce(child_build.turn, 0) <= coalesce(parent_build.turn, 0)
        having count(*) > 0
    {% endif %}
{% endmacro %}


{#- A pre-hook on the models that judge the input. It speaks once, before the first that is retried. -#}
{% macro tarelift__explain_retry() %}
    {#- Only `dbt retry` runs a model without selecting any. #}
    {% if execute and not selected_resources %}
        {% set built = run_query(
            tarelift.tarelift__create_builds() ~ '; from ' ~ tarelift.tarelift__builds()
            ~ " where run_id = '" ~ invocation_id ~ "'"
        ) %}
        {% if not built.rows %}
            {% do log(
                '`dbt retry` keeps the vars of the failed run, and the inputs if it had read them. If you have '
                ~ 'mended a file, a table or a var since, run afresh with `dbt run` or `dbt build`.',
                info=true
            ) %}
        {% endif %}
    {% endif %}
{% endmacro %}


{% macro tarelift__builds() %}
    {% set fits = tarelift.tarelift__node('fits') %}
    {% do return(api.Relation.create(fits.database, fits.schema, fits.alias ~ '__builds')) %}
{% endmacro %}


{% macro tarelift__create_builds() -%}
    create table if not exists {{ tarelift.tarelift__builds() }} (model varchar, turn bigint, run_id varchar)
{%- endmacro %}
