{#- Generic tests for a host to put on the model or source that it gives to Tarelift.
    When one fails, `dbt build` skips the history and publishing. -#}


{#- Fails for each input of which more than `max_share` of the current rows were unusable. -#}
{% test tarelift__few_rejected_rows(model, max_share=0, input=none) %}
    {% do tarelift.tarelift__check_argument('few_rejected_rows', 'max_share', max_share) %}
    {% do tarelift.tarelift__check_argument(
        'few_rejected_rows', 'input', input, [none, 'experiments', 'placebos', 'units', 'panel']
    ) %}
    select
        summary.input,
        sum(issues.n_rows) as n_rejected,
        n_rejected / (summary.n_rows - summary.n_superseded) as share_rejected
    from {{ ref('tarelift', 'tarelift__input_summary') }} as summary
    inner join {{ ref('tarelift', 'tarelift__input_issues') }} as issues on summary.input = issues.input
    where issues.severity = 'error' {% if input %} and summary.input = '{{ input }}' {% endif %}
    group by summary.input, summary.n_rows, summary.n_superseded
    having share_rejected > {{ max_share }}
{% endtest %}


{#- Fails for each placebo group whose intervals cover too few of its placebos, and where there is no group
    to judge. Too few is under `min_coverage`, or else three standard errors under the level. -#}
{% test tarelift__calibrated(model, level=0.9, coverage='held_out', min_coverage=none, min_placebos=10) %}
    {% do tarelift.tarelift__check_argument('calibrated', 'level', level) %}
    {% do tarelift.tarelift__check_argument('calibrated', 'min_coverage', min_coverage or 0) %}
    {% do tarelift.tarelift__check_argument('calibrated', 'coverage', coverage, ['held_out', 'raw']) %}
    with judged as (
        select
            metric,
            placebo_group,
            {{ coverage }}_coverage as coverage,
            {{ 'level - 3 * sqrt(level * (1 - level) / n_placebos)' if min_coverage is none else min_coverage }}
                as min_coverage
        from {{ ref('tarelift', 'tarelift__calibration') }}
        where abs(level - {{ level }}) < 1e-9 and n_placebos >= {{ min_placebos | int }} and coverage is not null
    )

    select * from judged
    where coverage < min_coverage
    {% if not flags.EMPTY %}
        union all by name
        select 'no group has {{ min_placebos | int }} placebos and a coverage at level {{ level }}' as metric
        where not exists (from judged)
    {% endif %}
{% endtest %}


{#- Fails for each backtest that failed, and where there is none to judge. `verdict` narrows it to one way of
    failing, and `check_name` and `metric` to some backtests. -#}
{% test tarelift__backtests_hold(model, check_name=none, metric=none, verdict=none) %}
    {% do tarelift.tarelift__check_argument(
        'backtests_hold', 'check_name', check_name, [none, 'reruns', 'looks', 'later_experiments', 'holdout']
    ) %}
    {% do tarelift.tarelift__check_argument(
        'backtests_hold', 'verdict', verdict, [none, 'overstated', 'understated', 'too_sure']
    ) %}
    with judged as (
        select metric, check_name, holdout_id, predicted_total, realised_total, coverage, verdict, status
        from {{ ref('tarelift', 'tarelift__backtests') }}
        where verdict is not null
        {% for name, given in {'check_name': check_name, 'metric': metric}.items() if given is not none %}
            and {{ name }} = '{{ given | string | replace("'", "''") }}'
        {% endfor %}
    )

    select * from judged
    where {{ "verdict = '" ~ verdict ~ "'" if verdict else "verdict != 'holds'" }}
    {% if not flags.EMPTY %}
        union all by name
        select 'there is no such backtest to judge' as status
        where not exists (from judged)
    {% endif %}
{% endtest %}


{#- An argument is one of `choices`, or without them a share. -#}
{% macro tarelift__check_argument(test, name, given, choices=none) %}
    {% if not (given in choices if choices else given is number and 0 <= given <= 1) %}
        {% do exceptions.raise_compiler_error(
            '`' ~ name ~ '` of the test tarelift__' ~ test ~ ' is ' ~ tojson(given) ~ '. Give '
            ~ ('one of ' ~ choices | select | join(', ') if choices else 'a number from 0 to 1') ~ '.'
        ) %}
    {% endif %}
{% endmacro %}
