{#- Rows in against rows out. Each list holds (what is counted, a query for it, a query for what is due). -#}


{#- Up to the fits. -#}
{% macro tarelift__fit_counts() %}
    {% set tally, counts = ref('tarelift', 'tarelift__int_tally'), [] %}
    {% set input_rows = ref('tarelift', 'tarelift__input_rows') %}
    {% set used =
        '(from ' ~ ref('tarelift', 'tarelift__int_matched') ~ " where input = 'experiments' and outcome = 'used')" %}
    {% for input, fitted in [('experiments', 'effects'), ('placebos', 'placebo_checks')] %}
        {% set own = " where input = '" ~ input ~ "'" %}
        {% set merged = ' - ' ~ tarelift.tarelift__n_merged(used) if input == 'experiments' else '' %}
        {% do counts.extend([
            ('checked ' ~ input, 'select n_rows from ' ~ tally ~ own, 'select count(*) from ' ~ input_rows ~ own),
            (
                'fitted ' ~ input,
                'select count(*) from ' ~ tarelift.tarelift__stored(fitted),
                'select n_used - n_controls' ~ merged ~ ' from ' ~ tally ~ own,
            ),
        ]) %}
    {% endfor %}
    {% do counts.append((
        'fitted segments',
        'select count(*) from ' ~ tarelift.tarelift__stored('segment_effects'),
        'select count(segment) from ' ~ used,
    )) %}
    {% do return(counts) %}
{% endmacro %}


{#- How many more `rows` there are than effects: an experiment has one, whatever its segments. -#}
{% macro tarelift__n_merged(rows) -%}
    (
        select count(*) - count(distinct (metric, experiment_id, variant))
        from {{ rows }} as estimates
        semi join (from {{ rows }} where segment is not null) as segments using (metric, experiment_id, variant)
    )
{%- endmacro %}


{#- The public tables against their own summary. -#}
{% macro tarelift__summary_counts() %}
    {% set summary = ref('tarelift', 'tarelift__input_summary') %}
    {% set issues = ref('tarelift', 'tarelift__input_issues') %}
    {% set counts = [
        (
            'rows with an outcome',
            'select sum(n_used + n_superseded + n_set_aside) from ' ~ summary,
            'select sum(n_rows) from ' ~ summary,
        ),
        (
            'rows set aside in tarelift__input_issues',
            'select sum(n_rows) from ' ~ issues ~ " where severity != 'warning'",
            'select sum(n_set_aside) from ' ~ summary,
        ),
    ] %}
    {% set estimates = ref('tarelift', 'tarelift__experiment_estimates') %}
    {% for name, input, merged in [
        ('tarelift__experiment_estimates', 'experiments', '0'),
        ('tarelift__effects', 'experiments', tarelift.tarelift__n_merged(estimates)),
        ('tarelift__placebo_estimates', 'placebos', '0'),
    ] %}
        {% do counts.append((
            'rows in ' ~ name,
            'select count(*) from ' ~ ref('tarelift', name),
            'select n_used - n_controls - ' ~ merged ~ ' from ' ~ summary ~ " where input = '" ~ input ~ "'",
        )) %}
    {% endfor %}
    {% do return(counts) %}
{% endmacro %}


{#- Those, and every mart that is a copy of a stored table. -#}
{% macro tarelift__mart_counts() %}
    {% set counts = tarelift.tarelift__summary_counts() %}
    {% set designed = tarelift.tarelift__node('int_design_findings').relation_name %}
    {% for node in (graph.nodes.values() if execute else [])
        if 'macro.tarelift.tarelift__fitted' in node.depends_on.macros %}
        {% set less = ' - (select count(*) from ' ~ designed ~ ')' if node.name == 'tarelift__findings' else '' %}
        {% do counts.append((
            'rows in ' ~ node.name,
            'select count(*)' ~ less ~ ' from ' ~ node.relation_name,
            'select count(*) from ' ~ tarelift.tarelift__stored(node.name.removeprefix('tarelift__')),
        )) %}
    {% endfor %}
    {% do return(counts) %}
{% endmacro %}


{% macro tarelift__miscounts(counts) %}
    select * from (
        {% for counted, found, due in counts %}
            {{ 'union all' if not loop.first }}
            select '{{ counted }}' as counted, coalesce(({{ found }}), 0) as n, coalesce(({{ due }}), 0) as n_due
        {% endfor %}
    )
    where n != n_due
{% endmacro %}


{#- A pre-hook. -#}
{% macro tarelift__require_every_row(counts) %}
    {% if not flags.EMPTY %}
        select error(
            'The rows don''t add up, so nothing was recorded or published: '
            || string_agg(n || ' ' || counted || ' where ' || n_due || ' are due', '; ' order by counted)
            || '. Run afresh with `--full-refresh`. If this comes again, it is a fault in Tarelift.'
        )
        from ({{ tarelift.tarelift__miscounts(counts) }})
        having count(*) > 0
    {% endif %}
{% endmacro %}
