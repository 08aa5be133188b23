-- Rows that lose to another of the same key. The last snapshot is chosen before any check, so a broken
-- last look is set aside and never replaced by an earlier one. A last look that had usable ones before it is
-- here too, with no `repeat_kind`, to say what they were.
with keyed as not materialized (
    select
        *,
        if(input = 'placebos', placebo_id, coalesce(variant, 'treatment')) as arm,
        if(input = 'placebos', placebo_group, null) as arm_group,
        hash(input, metric, experiment_id, arm, arm_group) as key_hash,
        input = 'experiments' and coalesce(severity, 'warning') = 'warning' and is_control is not true
        and abs(estimate) <= 1e30 and std_error between 1e-30 and 1e30 and snapshot is not null as is_look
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
        max(snapshot) as last_snapshot,
        -- Of rows that tie for the first look, the noisiest counts.
        min(struct_pack(snapshot, negated := -coalesce(first_std_error, std_error)))
        filter (where is_look) as first_look,
        count(distinct snapshot) filter (where is_look) as n_snapshots,
        row_number() over () as key_number
    from keyed
    semi join repeated on keyed.key_hash = repeated.key_hash
    group by key_hash, input, metric, experiment_id, arm, arm_group
),

dated as not materialized (
    select
        keyed.*,
        last_looks.key_number,
        last_looks.last_snapshot,
        last_looks.first_look,
        last_looks.n_snapshots
    from keyed
    inner join last_looks
        on
            keyed.key_hash = last_looks.key_hash
            {% for name in ['input', 'metric', 'experiment_id', 'arm', 'arm_group'] %}
                and keyed.{{ name }} is not distinct from last_looks.{{ name }}
            {% endfor %}
),

tied as (
    select
        input,
        source,
        row_id,
        if(n_snapshots > 1, -struct_extract(first_look, 'negated'), null) as earliest_std_error,
        if(n_snapshots > 1, greatest(n_snapshots, n_looks), null) as n_seen,
        hash(
            estimate, std_error, true_effect, placebo_group, paired_with, date, team, is_launched,
            higher_is_better, is_ratio, covariates, counts, problem, df, planned_std_error, first_std_error,
            n_looks, effect_levels, effect_values, control_n, treatment_n, planned_share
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
    null::bigint as n_looks
from dated
where snapshot is distinct from last_snapshot
union all
select
    input,
    source,
    row_id,
    repeat_kind,
    earliest_std_error as first_std_error,
    n_seen as n_looks
from tied
where repeat_kind is not null or n_seen is not null
