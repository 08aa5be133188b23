{#- Each metric whose fingerprint differs from the last one in `recorded`, and how it differs. Then each
    other metric that has more or fewer `results` than `recorded` says. -#}
{% macro tarelift__history_causes(recorded, results) %}
    with last_fits as (
        select * from {{ recorded }}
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
                'launches', launches_hash, 'related metrics', related_hash, 'scheme', hash_scheme
            )::varchar as data_fingerprint
        from {{ tarelift.tarelift__stored('fingerprints') }}
    ),

    miscounted as (
        select metric from (
            select metric, 1 as n from {{ results }}
            union all
            select metric, if(change = 'added', -1, 1) from {{ recorded }} where change in ('added', 'removed')
        )
        group by metric
        having sum(n) != 0
    ),

    compared as (
        select
            fits.settings,
            max(fits.library_version) over () as library_version,
            fits.data_fingerprint,
            coalesce(fits.metric, last_fits.metric) as metric,
            case
                when last_fits.metric is null then ['new metric']
                when fits.metric is null then ['metric removed']
                when (fits.data_fingerprint ->> 'scheme') = (last_fits.data_fingerprint ->> 'scheme')
                    then list_filter(
                        ['experiments', 'placebos', 'launches', 'related metrics'],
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
    )

    select
        * exclude (data_causes, setting_causes),
        len(data_causes) > 0 as data_changed,
        coalesce(len(setting_causes) > 0, false) as settings_changed,
        coalesce(data_changed, true) or settings_changed or version_changed as is_refitted,
        array_to_string(
            list_concat(
                data_causes,
                list_transform(setting_causes, lambda setting: 'setting ' || setting),
                if(version_changed, ['version'], []),
                if(is_refitted, [], ['repair'])
            ),
            ', '
        ) as cause
    from compared
    where is_refitted or metric in (from miscounted)
{% endmacro %}
