{#- The key within which a later row supersedes an earlier one. NULL for a placebo without an id. -#}
{% macro tarelift__row_key() -%}
    case
        when input = 'experiments' and experiment_id is not null and metric is not null
            then [input, metric, experiment_id, coalesce(variant, 'treatment')]
        when input = 'placebos' and placebo_id is not null
            then [input, metric, placebo_id, placebo_group, experiment_id]
    end
{%- endmacro %}


{% macro tarelift__issue(reason, fix) -%}
    {'reason': '{{ reason | replace("'", "''") }}', 'fix': '{{ fix | replace("'", "''") }}'}
{%- endmacro %}


{#- A post-hook: says how many rows were set aside. -#}
{% macro tarelift__log_tally(tally) %}
    {% if execute %}
        {% for row in run_query('select * from ' ~ tally ~ ' where n_rows > 0 order by input') %}
            {% do log(
                'Tarelift read ' ~ row['n_rows'] ~ ' rows of ' ~ row['input'] ~ ': ' ~ row['n_used'] ~ ' used, '
                ~ row['n_superseded'] ~ ' superseded, ' ~ row['n_set_aside'] ~ ' set aside'
                ~ (' (see tarelift__input_issues)' if row['n_set_aside'] else ''),
                info=true
            ) %}
        {% endfor %}
    {% endif %}
{% endmacro %}
