-- Compares the stored fits with the history's own last rows, so a failed night is made up by the next,
-- and small moves are recorded once they add up.
-- depends_on: {{ ref('tarelift__fits') }}
{{ tarelift.tarelift__after_marts() }}
{{ config(
    materialized='incremental',
    incremental_strategy='append',
    full_refresh=false,
    on_schema_change='append_new_columns',
    pre_hook=[
        '{{ tarelift.tarelift__require_one_run() }}',
        '{{ tarelift.tarelift__require_every_row(tarelift.tarelift__mart_counts()) }}',
    ]
) }}

{% set has_history = execute and load_relation(this) is not none %}
{% set keys = ['table_name', 'metric', 'experiment_id', 'variant', 'placebo_group', 'team', 'period'] %}
{% set numbers = ['value', 'value_lower', 'value_upper', 'raw_value', 'adjusted_value'] %}

with recorded as not materialized (
    {{ tarelift.tarelift__no_rows() }}
    {% if has_history %}
        union all by name
        select * from {{ this.render() }}
    {% endif %}
),

{% if flags.EMPTY %}
    changes as ({{ tarelift.tarelift__no_rows() }})
{% else %}
    stored_results as not materialized ({{ tarelift.tarelift__history_results() }}),

    causes as materialized ({{ tarelift.tarelift__history_causes('recorded', 'stored_results') }}),

    results as (
        select * from stored_results
        where metric in (select causes.metric from causes)
    ),

    last_runs as (
        select
            {{ keys | join(', ') }},
            max(run_number) as run_number
        from recorded
        where metric in (select causes.metric from causes)
        group by all
    ),

    last_results as (
        select recorded.*
        from recorded
        inner join last_runs
            on
                recorded.run_number = last_runs.run_number
                {% for key in keys %}
                    and recorded.{{ key }} is not distinct from last_runs.{{ key }}
                {% endfor %}
        where recorded.change != 'removed'
    ),

    paired as (
        select
            {% for name in keys + ['measure'] %}
                coalesce(results.{{ name }}, last_results.{{ name }}) as {{ name }},
            {% endfor %}
            {% for name in numbers %}
                results.{{ name }},
                last_results.{{ name }} as previous_{{ name }},
            {% endfor %}
            results.status,
            results.is_win,
            results.is_launched,
            results.result_hash,
            case
                when last_results.metric is null then 'added'
                when results.metric is null then 'removed'
                -- A metric's own row carries its fingerprint, so it is kept even where no number moved.
                when results.table_name = 'tarelift__metrics'
                    then if(results.result_hash = last_results.result_hash, 'refitted', 'changed')
                when results.result_hash = last_results.result_hash then null
                when {{ tarelift.tarelift__has_moved('results', 'last_results', numbers) }} then 'changed'
            end as change
        from results
        full join last_results
            on
                {% for key in keys %}
                    {{ 'and' if not loop.first }}
                    results.{{ key }} is not distinct from last_results.{{ key }}
                {% endfor %}
    ),

    changes as (
        select
            paired.*,
            causes.* exclude (metric, settings, data_fingerprint, is_refitted),
            {{ tarelift.tarelift__history_format() }} as format_version,
            (select coalesce(max(recorded.run_number), 0) + 1 from recorded) as run_number,
            '{{ invocation_id }}' as run_id,
            '{{ run_started_at.strftime("%Y-%m-%d %H:%M:%S.%f") }}'::timestamp as changed_at,
            if(paired.table_name = 'tarelift__metrics', causes.settings, null) as settings,
            if(paired.table_name = 'tarelift__metrics', causes.data_fingerprint, null) as data_fingerprint
        from paired
        inner join causes on paired.metric = causes.metric
        where paired.change is not null and (paired.change != 'refitted' or causes.is_refitted)
    )
{% endif %}

{#- A host's project-wide config can outrank the one above. The table is then rebuilt, old rows and all. #}
select * from recorded
where {{ 'false' if is_incremental() else 'true' }}
union all by name
select * from changes
