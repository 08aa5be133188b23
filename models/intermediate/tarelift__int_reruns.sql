-- Each variant that repeats another, and the one that its idea began with. Rows that are not used still link
-- the others, so an idea is the same on every metric.
with recursive claims as materialized (
    select distinct
        experiment_id,
        rerun_of
    from {{ ref('tarelift__input_rows') }}
    where input = 'experiments' and rerun_of is not null
),

arms as materialized (
    select
        experiment_id,
        coalesce(variant, 'treatment') as arm,
        max(struct_pack(snapshot, rerun_of)) filter (where rerun_of is not null) as last_claim,
        struct_extract(last_claim, 'rerun_of') as original,
        count(*) over (partition by experiment_id) = 1 as is_alone
    from {{ ref('tarelift__input_rows') }}
    where
        input = 'experiments' and is_control is not true
        and experiment_id in (select unnest([claims.experiment_id, claims.rerun_of]) from claims)
    group by experiment_id, arm
),

known as (select distinct experiment_id from arms),

links as materialized (
    select
        struct_pack(id := arms.experiment_id, arm := arms.arm) as run,
        known.experiment_id is null as is_missing,
        -- Such a word says that a row is new, or is a re-run, and not what it repeats.
        regexp_full_match(lower(arms.original), 'no?|y(es)?|true|false|[01x?]|new|first|original')
        or count(distinct arms.experiment_id) over (partition by arms.original) > 5 as may_be_a_word,
        case
            when is_missing then if(may_be_a_word, null, struct_pack(id := arms.original, arm := arms.arm))
            when originals.arm is not null then struct_pack(id := arms.original, arm := originals.arm)
        end as parent
    from arms
    left join known on arms.original = known.experiment_id
    left join arms as originals
        on
            arms.original = originals.experiment_id
            and (arms.arm = originals.arm or (arms.is_alone and originals.is_alone))
    where arms.original is not null
),

-- Each round doubles the stride, so a long chain takes few. A walk ends on a first run, or inside a cycle.
walks as (
    select
        run,
        parent as reached,
        run as lowest,
        count(*) over () as strides_left
    from links
    where parent is not null
    union all
    select
        walks.run,
        coalesce(onward.reached, walks.reached) as reached,
        least(walks.lowest, onward.lowest) as lowest,
        walks.strides_left // 2 as strides_left
    from walks
    left join walks as onward on walks.reached = onward.run
    where walks.strides_left > 0
),

ends as materialized (
    select * from walks
    where strides_left = 0
)

select
    struct_extract(links.run, 'id') as experiment_id,
    struct_extract(links.run, 'arm') as variant,
    struct_extract(coalesce(cycles.lowest, ends.reached), 'id') as idea_id,
    struct_extract(coalesce(cycles.lowest, ends.reached), 'arm') as idea_variant,
    case
        when links.is_missing
            then {{ tarelift.tarelift__issue(
                'rerun_of names no experiment',
                'The row was used without its original. Add that, correct the id, or leave the cell blank.'
            ) }}
        when links.parent is null
            then {{ tarelift.tarelift__issue(
                'the original has no such variant',
                'The row was used as a new idea. If it repeats one of the variants, give it the same name.'
            ) }}
    end as caution
from links
left join ends on links.run = ends.run
left join ends as cycles on ends.reached = cycles.run
