-- This run of dbt. It comes before any use of the library, and stops the run if that is not the package's own.

{% set package = adapter.config.dependencies['tarelift'] if execute else {} %}
{% set folder = package.project_root | string | replace("'", "'\\''") %}
{% set target_name = "'" ~ folder ~ "'" if modules.re.search('[^\w/.-]', folder) else folder %}

select
    '{{ invocation_id }}' as run_id,
    '{{ run_started_at.strftime("%Y-%m-%d %H:%M:%S.%f") }}'::timestamp as started_at,
    {{ 'true' if flags.EMPTY else 'false' }} as is_empty,
    {{ 'true' if flags.FULL_REFRESH else 'false' }} as is_full_refresh,
    {{ tarelift.tarelift__json_literal(tarelift.tarelift__public_tables()) }} as public_tables
from {{ ref('tarelift__library').render() }}
where
    case
        when version = '{{ package.version }}' then true
        else error(
            'The dbt package needs version {{ package.version }} of the Python library `tarelift`, but '
            || coalesce('found ' || version, 'can''t import it' || coalesce(' (' || fault || ')', ''))
            || '. Install it with:' || chr(10) || installer || ' ' || {{ dbt.string_literal(dbt.escape_single_quotes(target_name)) }}
        )
    end
