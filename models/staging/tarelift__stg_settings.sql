-- `relations` lists the inputs that come through their staging model.
{% set given, relations = {}, [] %}
{% for name, value in tarelift.tarelift__unrendered_vars().items() %}
    {% set input_name = name.removeprefix('tarelift_') %}
    {% set call = tarelift.tarelift__input_call(input_name) %}
    {% do given.update({name: call or tarelift.tarelift__plain(value)}) %}
    {% do relations.extend([input_name] if call else []) %}
{% endfor %}
{% set sources = [given.get('tarelift_experiments'), given.get('tarelift_units'), given.get('tarelift_panel')] %}
{% set is_demo = project_name == 'tarelift' and sources == [none, none, none] %}

select
    {{ tarelift.tarelift__json_literal(given) }} as settings,
    {{ tarelift.tarelift__json_literal(relations) }} as relations,
    {{ 'true' if is_demo else 'false' }} as is_demo
