-- `relations` lists the inputs that come through their staging model.
{% do tarelift.tarelift__require_duckdb() %}
{% set given, relations = {}, [] %}
{% for name, value in tarelift.tarelift__unrendered_vars().items() if value is not none %}
    {% set input_name = name.removeprefix('tarelift_') %}
    {% set call = tarelift.tarelift__input_call(input_name) %}
    {% do given.update({name: call or tarelift.tarelift__plain(value)}) %}
    {% do relations.extend([input_name] if call else []) %}
{% endfor %}
{% set sources = ['tarelift_experiments', 'tarelift_units', 'tarelift_panel'] %}
{% set is_demo = project_name == 'tarelift' and not sources | select('in', given) | list %}

select
    {{ tarelift.tarelift__json_literal(given) }} as settings,
    {{ tarelift.tarelift__json_literal(relations) }} as relations,
    {{ 'true' if is_demo else 'false' }} as is_demo
