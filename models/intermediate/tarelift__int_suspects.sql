-- Rows in use that look wrong only beside the others: in another unit, or under another spelling of a metric.
with used as not materialized (
    select
        input,
        source,
        row_id,
        metric,
        is_ratio,
        -- Estimates pass through zero, so only standard errors show a unit.
        round(10 * log10(if(std_error > 0, std_error, null))) / 10 as magnitude
    from {{ ref('tarelift__int_matched') }}
    where outcome = 'used'
),

histogram as materialized (
    select
        metric,
        magnitude,
        count(*) as n,
        count(*) filter (where is_ratio) as n_lifts
    from used
    group by metric, magnitude
),

cuts as (
    select
        metric,
        magnitude as cut,
        sum(n) over whole as n_all,
        sum(n_lifts) over whole < n_all as may_mix,
        sum(n) over below as n_below,
        n_below * (n_all - n_below) / n_all / n_all as balance,
        sum(n * magnitude) over whole / n_all as mean,
        (mean - sum(n * magnitude) over below / n_below) * n_all / nullif(n_all - n_below, 0) as gap,
        sum(n * magnitude * magnitude) over whole / n_all - mean * mean as variance
    from histogram
    where magnitude is not null
    window whole as (partition by metric), below as (partition by metric order by magnitude)
),

-- Two clusters about a hundredfold apart, and each narrow beside that distance.
mixed as (
    select
        metric,
        cut,
        2 * n_below < n_all as fewer_are_below
    from cuts
    where
        may_mix and n_all >= 4 and gap between 1.5 and 2.5
        and gap * gap > 20 * (variance - balance * gap * gap)
    qualify row_number() over (partition by metric order by balance * gap * gap desc, cut asc) = 1
),

spellings as (
    select
        metric,
        -- Punctuation inside a name, as in 1.5 and 15, may matter.
        translate(
            lower(trim(metric, '.')), 'ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚ _', 'abcdefghijklmnopqrstuvwxyz'
        ) as bare_name,
        first(metric) over (partition by bare_name order by sum(n) desc, metric asc) as usual
    from histogram
    group by metric
)

select
    used.input,
    used.source,
    used.row_id,
    'metric seems to mix percent with fractions' as reason,
    'This standard error is about 100 times ' || if(mixed.fewer_are_below, 'smaller', 'larger')
    || ' than is usual for its metric. Give experiments and placebos in one unit: '
    || '0.015 or 1.5%, not 1.5.' as fix
from used
inner join mixed on used.metric = mixed.metric
where (used.magnitude <= mixed.cut) = mixed.fewer_are_below
union all
select
    used.input,
    used.source,
    used.row_id,
    'metric is spelt almost like another' as reason,
    'It was fitted apart from `' || spellings.usual || '`. If they are one metric, spell them alike.' as fix
from used
inner join spellings on used.metric = spellings.metric
where spellings.metric != spellings.usual
