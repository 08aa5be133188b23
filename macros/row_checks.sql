{% macro tarelift__issue(reason, fix) -%}
    {'reason': '{{ reason | replace("'", "''") }}', 'fix': '{{ fix | replace("'", "''") }}'}
{%- endmacro %}


{#- Whether an input row is a usable snapshot of an experiment. -#}
{% macro tarelift__is_look() -%}
    input = 'experiments' and coalesce(severity, 'warning') = 'warning' and is_control is not true
    and abs(estimate) <= 1e30 and std_error between 1e-30 and 1e30 and snapshot is not null
{%- endmacro %}


{#- A post-hook: says how many rows were set aside. -#}
{% macro tarelift__log_tally(tally) %}
    {% if execute %}
        {% for row in run_query('select * from ' ~ tally ~ ' where n_rows > 0 order by input') %}
            {% do log(
                'Tarelift read ' ~ row['n_rows'] ~ ' rows of ' ~ row['input'] ~ ': ' ~ row['n_used'] ~ ' used, '
                ~ row['n_superseded'] ~ ' superseded, ' ~ row['n_set_aside'] ~ ' set aside'
                ~ ('; ' ~ row['n_warnings'] ~ ' warnings' if row['n_warnings'] else '')
                ~ (' (see tarelift__input_issues)' if row['n_set_aside'] or row['n_warnings'] else ''),
                info=true
            ) %}
        {% endfor %}
    {% endif %}
{% endmacro %}


{#- The rows that designs packed for one table into their estimates' `design_details`. `columns` has types. -#}
{% macro tarelift__design_rows(matched, name, columns) %}
    select
        experiment_id,
        variant,
        metric,
        placebo_group,
        unnest(from_json(try(design_details::json) -> '{{ name }}', '{{ [columns] | tojson }}'), recursive := true)
    from {{ matched }}
    where input = 'experiments' and outcome = 'used' and design_details is not null
{% endmacro %}
