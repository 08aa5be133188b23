-- Every public table depends on this one, and it on all fits, so a failed run changes none of them.
-- depends_on: {{ ref('tarelift__fits') }}
{{ config(
    pre_hook=[
        '{{ tarelift.tarelift__require_one_run() }}',
        '{{ tarelift.tarelift__require_every_row(tarelift.tarelift__fit_counts()) }}',
    ],
    post_hook='{{ tarelift.tarelift__log_tally(this) }}'
) }}

select * from {{ ref('tarelift__int_tally') }}
