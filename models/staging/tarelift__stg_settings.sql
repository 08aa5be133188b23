{% set given = tarelift.tarelift__given_vars() %}
{% set relations = [] %}
{% for name in tarelift.tarelift__input_names() if tarelift.tarelift__input_relation(name) %}
    {% do relations.append(name) %}
{% endfor %}
{% set is_demo = project_name == 'tarelift' and given.get('tarelift_experiments') is none %}

select
    {{ tarelift.tarelift__json_literal(given) }} as settings,
    {{ tarelift.tarelift__json_literal(relations) }} as relations,
    {{ 'true' if is_demo else 'false' }} as is_demo
