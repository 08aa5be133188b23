-- Compares the stored fits with the history's own last rows, so a night that failed half-way is made up later.
-- It waits for every other public table, and publishing waits for it. dbt needs these edges spelled out.
-- depends_on: {{ ref('tarelift__bias') }}
-- depends_on: {{ ref('tarelift__effect_quantiles') }}
-- depends_on: {{ ref('tarelift__effects') }}
-- depends_on: {{ ref('tarelift__experiment_estimates') }}
-- depends_on: {{ ref('tarelift__impact') }}
-- depends_on: {{ ref('tarelift__input_issues') }}
-- depends_on: {{ ref('tarelift__input_summary') }}
-- depends_on: {{ ref('tarelift__launch_policies') }}
-- depends_on: {{ ref('tarelift__metrics') }}
-- depends_on: {{ ref('tarelift__placebo_estimates') }}
-- depends_on: {{ ref('tarelift__simex_curves') }}
{{ config(
    materialized='incremental',
    incremental_strategy='append',
    full_refresh=false,
    on_schema_change='append_new_columns'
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
last_fits as (
    select * from recorded
    where table_name = 'tarelift__metrics'
    qualify run_number = max(run_number) over (partition by metric) and change != 'removed'
),

fits as (
    select
        metric,
        settings,
        library_version,
        json_object(
            'experiments', experiments_hash, 'placebos', placebos_hash,
            'launches', launches_hash, 'scheme', hash_scheme
        )::varchar as data_fingerprint
    from {{ tarelift.tarelift__stored('fingerprints') }}
),

compared as (
    select
        fits.settings,
        fits.data_fingerprint,
        coalesce(fits.metric, last_fits.metric) as metric,
        case
            when last_fits.metric is null then ['new metric']
            when fits.metric is null then ['metric removed']
            when (fits.data_fingerprint ->> 'scheme') = (last_fits.data_fingerprint ->> 'scheme')
                then list_filter(
                    ['experiments', 'placebos', 'launches'],
                    lambda part: (fits.data_fingerprint ->> part) != (last_fits.data_fingerprint ->> part)
                )
        end as data_causes,
        list_filter(
            list_sort(list_distinct(json_keys(fits.settings) || json_keys(last_fits.settings))),
            lambda setting: (fits.settings -> setting) is distinct from (last_fits.settings -> setting)
        ) as setting_causes,
        coalesce(fits.library_version != last_fits.library_version, false) as version_changed
    from fits
    full join last_fits on fits.metric = last_fits.metric
),

causes as materialized (
    select
        * exclude (data_causes, setting_causes),
        len(data_causes) > 0 as data_changed,
        coalesce(len(setting_causes) > 0, false) as settings_changed,
        array_to_string(
            list_concat(
                data_causes,
                list_transform(setting_causes, lambda setting: 'setting ' || setting),
                if(version_changed, ['version'], [])
            ),
            ', '
        ) as cause
    from compared
    where data_changed is distinct from false or settings_changed or version_changed
),

results as not materialized (
    {{ tarelift.tarelift__as_results('effects', {
        'experiment_id': 'experiment_id',
        'variant': 'variant',
        'measure': "if(shrunk_mean is null, 'adjusted_mean', 'shrunk_mean')",
        'value': 'coalesce(shrunk_mean, adjusted_mean)',
        'value_lower': 'coalesce(shrunk_lower, adjusted_lower)',
        'value_upper': 'coalesce(shrunk_upper, adjusted_upper)',
        'raw_value': 'raw_estimate',
        'adjusted_value': 'adjusted_mean',
    }) }}
    union all by name
    {{ tarelift.tarelift__as_results('bias', {
        'placebo_group': 'placebo_group',
        'measure': "'bias_mean'",
        'value': 'bias_mean',
        'value_lower': 'bias_mean_lower',
        'value_upper': 'bias_mean_upper',
    }) }}
    union all by name
    {{ tarelift.tarelift__as_results('metrics', {
        'measure': "'effect_sd'",
        'value': 'effect_sd',
        'value_lower': 'effect_sd_lower',
        'value_upper': 'effect_sd_upper',
    }) }}
    union all by name
    {{ tarelift.tarelift__as_results('impact', {
        'team': 'team',
        'period': 'period',
        'measure': "'shrunk_total'",
        'value': 'shrunk_total',
        'value_lower': 'shrunk_total_lower',
        'value_upper': 'shrunk_total_upper',
        'raw_value': 'claimed_total',
    }) }}
),

last_results as (
    select * from recorded
    semi join (
        select
            {{ keys | join(', ') }},
            max(run_number) as run_number
        from recorded
        semi join causes using (metric)
        group by all
    ) as latest
        on
            recorded.run_number = latest.run_number
            {% for key in keys %}
                and recorded.{{ key }} is not distinct from latest.{{ key }}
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
        results.result_hash::bigint as result_hash,
        case
            when last_results.metric is null then 'added'
            when results.metric is null then 'removed'
            when results.result_hash::bigint != last_results.result_hash then 'changed'
            -- A metric's own row carries its fingerprint, so it is kept even where no number moved.
            when results.table_name = 'tarelift__metrics' then 'refitted'
        end as change
    from results
    full join last_results
        on
            {% for key in keys %}
                {{ 'and' if not loop.first }} results.{{ key }} is not distinct from last_results.{{ key }}
            {% endfor %}
),

changes as (
    select
        paired.*,
        causes.* exclude (metric, settings, data_fingerprint),
        {{ tarelift.tarelift__history_format() }} as format_version,
        (select coalesce(max(run_number), 0) + 1 from recorded) as run_number,
        '{{ invocation_id }}' as run_id,
        '{{ run_started_at.strftime("%Y-%m-%d %H:%M:%S.%f") }}'::timestamp as changed_at,
        (select max(library_version) from fits) as library_version,
        if(paired.table_name = 'tarelift__metrics', causes.settings, null) as settings,
        if(paired.table_name = 'tarelift__metrics', causes.data_fingerprint, null) as data_fingerprint
    from paired
    inner join causes on paired.metric = causes.metric
    where paired.change is not null
)
{% endif %}

{#- A host's project-wide config can outrank the one above. The table is then rebuilt, old rows and all. #}
select * from recorded
where {{ 'false' if is_incremental() else 'true' }}
union all by name
select * from changes
