{#- Raise this only when old rows would be misread. A new column needs no new version: old rows get NULL. -#}
{% macro tarelift__history_format() %}
    {% do return(1) %}
{% endmacro %}


{#- A hook ahead of all other work: an older release must not add to a history that it can't read. -#}
{% macro tarelift__check_history_format() %}
    {% set history, known = tarelift.tarelift__existing('history'), tarelift.tarelift__history_format() %}
    {% if history %}
        select error(
            'tarelift__history has format version ' || max(format_version) || ', and this release reads up to '
            || '{{ known }}. Upgrade Tarelift, or rename the table to begin a new history.'
        )
        from {{ history }}
        having max(format_version) > {{ known }}
    {% endif %}
{% endmacro %}
