-- Rows that lose to another of the same key. The last snapshot is chosen before any check, so a broken
-- last look is set aside and never replaced by an earlier one. A last look that had usable ones before it is
-- here too, with no `repeat_kind`, to say what they were.
{% set has_looks = 'snapshot' not in blank_columns | default([]) %}

with keyed as not materialized (
    select
        *,
        if(input = 'placebos', placebo_id, coalesce(variant, 'treatment')) as arm,
        if(input = 'placebos', placebo_group, null) as arm_group,
        hash(input, metric, experiment_id, arm, arm_group, segment) as key_hash,
        {{ tarelift.tarelift__is_look() }} as is_look
    from {{ ref('tarelift__input_rows') }}
    where
        (input = 'experiments' and experiment_id is not null and metric is not null)
        or (input = 'placebos' and placebo_id is not null)
),

-- Hashes keep this pass small. A collision only sends a row through the exact comparison below.
repeated as (
    select key_hash
    from keyed
    group by key_hash
    having count(*) > 1
),

last_looks as materialized (
    select
        key_hash,
        input,
        metric,
        experiment_id,
        arm,
        arm_group,
        segment,
        max(snapshot) as last_snapshot,
        max(struct_pack(snapshot, std_error)) filter (where is_look) as last_look,
        -- Of rows that tie for the first look, the noisiest counts.
        min(struct_pack(snapshot, negated := -coalesce(first_std_error, std_error)))
        filter (where is_look) as first_look,
        count(distinct snapshot) filter (where is_look) as n_snapshots,
        count(*) filter (where is_look) > n_snapshots as has_ties,
        min(unread_labels) != max(unread_labels) as labels_differ,
        row_number() over () as key_number
    from keyed
    semi join repeated on keyed.key_hash = repeated.key_hash
    group by key_hash, input, metric, experiment_id, arm, arm_group, segment
),

dated as not materialized (
    select
        keyed.*,
        last_looks.key_number,
        last_looks.last_snapshot,
        last_looks.first_look,
        last_looks.last_look,
        last_looks.n_snapshots,
        last_looks.has_ties,
        last_looks.labels_differ
    from keyed
    inner join last_looks
        on
            keyed.key_hash = last_looks.key_hash
            {% for name in ['input', 'metric', 'experiment_id', 'arm', 'arm_group', 'segment'] %}
                and keyed.{{ name }} is not distinct from last_looks.{{ name }}
            {% endfor %}
),

{% if has_looks %}
    -- The earlier look that is nearest half of the last one's information.
    halves as (
        select
            key_number,
            min(
                struct_pack(
                    gap := abs(pow(struct_extract(last_look, 'std_error') / std_error, 2) - 0.5),
                    estimate,
                    std_error
                )
            ) as half_look
        from dated
        where is_look and snapshot < last_snapshot
        group by key_number
    ),

    doubtful as materialized (
        select
            key_number,
            snapshot,
            estimate,
            std_error,
            last_look,
            unread_labels
        from dated
        where is_look and (has_ties or labels_differ)
    ),

    labelled as (
        select
            *,
            unnest(unread_labels) as label
        from doubtful
    ),

    -- For each key, the unread column that takes the most values.
    telling as (
        select
            key_number,
            struct_extract(label, 'header') as header,
            count(distinct label) as n_labels,
            -- Ids and weeks have digits, and the status of true snapshots repeats or their errors fall.
            n_labels = count(*) and not bool_or(regexp_matches(struct_extract(label, 'cell'), '[0-9]'))
            and (n_labels > 2 or min(std_error) < min(struct_extract(last_look, 'std_error'))) as names_each
        from labelled
        group by key_number, header
        having n_labels > 1
        qualify
            row_number() over (partition by key_number order by names_each desc, n_labels desc, header asc)
            = 1
    ),

    -- Rows that passed for snapshots, though they differ within one or an unread column names each.
    told_apart as (
        select
            doubtful.key_number,
            coalesce('The column `' || min(telling.header) || '`', 'An unread column') as culprit
        from doubtful
        left join telling on doubtful.key_number = telling.key_number
        group by doubtful.key_number
        having
            bool_or(telling.names_each)
            or count(distinct [doubtful.snapshot, doubtful.estimate]) > count(distinct doubtful.snapshot)
    ),
{% endif %}

tied as (
    select
        input,
        source,
        row_id,
        if(n_snapshots > 1, -struct_extract(first_look, 'negated'), null) as earliest_std_error,
        if(n_snapshots > 1, greatest(n_snapshots, n_looks), null) as n_seen,
        key_number,
        hash(
            estimate, std_error, true_effect, placebo_group, paired_with, date, team, is_launched,
            higher_is_better, is_ratio, covariates, counts, problem, df, planned_std_error, first_std_error,
            n_looks, effect_levels, effect_values, control_n, treatment_n, planned_share, half_estimate,
            half_std_error, reach, rerun_of, holdout_id, period, is_running, is_holdout, noise_correlations
        ) as content,
        case
            when min(content) over same_key != max(content) over same_key then 'conflict'
            when row_number() over (same_key order by source, row_id) > 1 then 'copy'
        end as repeat_kind
    from dated
    -- Excluding one of two rows settles which of them counts.
    where snapshot is not distinct from last_snapshot and severity is distinct from 'info'
    window same_key as (partition by key_number)
)

select
    input,
    source,
    row_id,
    if(snapshot is null, 'undated', 'superseded') as repeat_kind,
    null::double as first_std_error,
    null::bigint as n_looks,
    null::double as half_estimate,
    null::double as half_std_error,
    null::varchar as culprit
from dated
where snapshot is distinct from last_snapshot
union all
select
    tied.input,
    tied.source,
    tied.row_id,
    tied.repeat_kind,
    tied.earliest_std_error as first_std_error,
    tied.n_seen as n_looks,
    {% if has_looks %}
        struct_extract(halves.half_look, 'estimate') as half_estimate,
        struct_extract(halves.half_look, 'std_error') as half_std_error,
        told_apart.culprit
    {% else %}
        null as half_estimate,
        null as half_std_error,
        null as culprit
    {% endif %}
from tied
{% if has_looks %}
    left join halves on tied.key_number = halves.key_number
    left join told_apart on tied.key_number = told_apart.key_number
{% endif %}
where tied.repeat_kind is not null or tied.n_seen is not null
