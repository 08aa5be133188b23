-- Comes before any use of the library, and stops the run if that is not the package's own release.
{{ config(pre_hook=[
    '{{ tarelift.tarelift__check_history_format() }}',
    '{{ tarelift.tarelift__limit_memory() }}',
]) }}

{% set package = adapter.config.dependencies['tarelift'] if execute else {} %}

select {{ tarelift.tarelift__json_literal(tarelift.tarelift__public_tables()) }} as public_tables
from {{ ref('tarelift__library').render() }}
where
    case
        when version = '{{ package.version }}' and fault is null then true
        else error(
            'The dbt package needs version {{ package.version }} of the Python library `tarelift`, but '
            || coalesce('can''t import it (' || fault || ')', 'found ' || version, 'found none')
            || '. Install it with:' || chr(10) || installer
            || ' "{{ package.project_root | string | replace("'", "''") }}"'
        )
    end
