-- Rows that lose to another of the same key. The last snapshot is chosen before any check, so a broken
-- last look is set aside and never replaced by an earlier one.
with keyed as not materialized (
    select
        *,
        {{ tarelift.tarelift__row_key() }} as row_key
    from {{ ref('tarelift__input_rows') }}
),

-- Hashes keep this pass small. A collision only sends a row through the exact comparison below.
repeated as (
    select hash(row_key) as key_hash
    from keyed
    where row_key is not null
    group by key_hash
    having count(*) > 1
),

ranked as (
    select
        input,
        source,
        row_id,
        row_key,
        snapshot,
        [estimate, std_error, true_effect]::varchar as result,
        max(snapshot) over (partition by row_key) as last_snapshot
    from keyed
    where row_key is not null and hash(row_key) in (select repeated.key_hash from repeated)
),

judged as (
    select
        input,
        source,
        row_id,
        case
            when snapshot < last_snapshot then 'superseded'
            when snapshot is null and last_snapshot is not null then 'undated'
            when min(result) over tied != max(result) over tied then 'conflict'
            when row_number() over (tied order by source, row_id) > 1 then 'copy'
        end as repeat_kind
    from ranked
    window tied as (partition by row_key, snapshot)
)

select * from judged
where repeat_kind is not null
