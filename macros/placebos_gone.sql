{#- A pre-hook on the fits. Without its placebos a metric is fitted unadjusted, so an export that broke would
    put the bias back into every total. -#}
{% macro tarelift__check_placebos_remain() %}
    {% if execute and not flags.EMPTY
        and tarelift.tarelift__unrendered_vars().get('tarelift_placebos') is not none %}
        {% set matched = tarelift.tarelift__node('int_matched').relation_name %}
        {% set bias, history = tarelift.tarelift__existing('bias'), tarelift.tarelift__existing('history') %}
        {% set query %}
            with tonight as (
                select metric, count_if(input = 'placebos') as n_placebos
                from {{ matched }}
                where outcome = 'used'
                group by metric
            ),

            adjusted_before as (
                select null::varchar as metric where false
                {% if bias %}
                    union select metric from {{ bias }} where n_placebos > 0
                {% elif history %}
                    {#- A new database, which has only the history that it took from the other warehouse. #}
                    union select metric from {{ history }}
                    where table_name = 'tarelift__metrics'
                    group by metric
                    having arg_max(change != 'removed' and (data_fingerprint ->> 'placebos') != '0', run_number)
                {% endif %}
            ),

            found as (
                select
                    (select sum(n_placebos) = 0 from tonight) as are_all_gone,
                    exists (from adjusted_before) {% if history %} or exists (
                        from {{ history }} where (data_fingerprint ->> 'placebos') != '0'
                    ) {% endif %} as had_some,
                    (
                        select list(metric order by metric) from tonight
                        where n_placebos = 0 and metric in (from adjusted_before) and metric not in (
                            select unnest(settings ->> '$.tarelift_metrics_without_placebos[*]')
                            from {{ tarelift.tarelift__node('stg_settings').relation_name }}
                        )
                    ) as bereft
            ),

            explained as (
                select *, coalesce((
                    select ' The usual reason: ' || reason || '. ' || fix from {{ matched }} cross join found
                    where input = 'placebos' and outcome = 'set aside'
                        and (are_all_gone or list_contains(bereft, metric))
                    group by reason, fix
                    order by count(*) desc, reason, fix
                    limit 1
                ), '') as why
                from found
            )

            select case
                when are_all_gone and had_some then error(
                    'The placebos have no usable row, though they had before.' || why
                    || ' Mend the input and run afresh, or unset `tarelift_placebos` to go on without adjustment.'
                )
                when bereft is not null then error(
                    'No usable placebo is left for `' || array_to_string(bereft[:5], '`, `') || '`'
                    || if(len(bereft) > 5, ' and ' || (len(bereft) - 5) || ' more', '')
                    || ', though the last run had some.' || why || ' Mend the input and run afresh, or list '
                    || 'the metric in `tarelift_metrics_without_placebos` to go on without adjustment.'
                )
                when are_all_gone then 'The placebos have no usable row, so no estimate is adjusted for bias.' || why
            end
            from explained
        {% endset %}
        {% set warning = run_query(query)[0][0] %}
        {% if warning %}
            {% do exceptions.warn('Warning: ' ~ warning) %}
        {% endif %}
    {% endif %}
{% endmacro %}
