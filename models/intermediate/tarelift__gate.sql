-- Every public table depends on this one, and it on all fits, so a failed run changes none of them.
-- depends_on: {{ ref('tarelift__fits') }}
{{ config(post_hook='{{ tarelift.tarelift__log_tally(this) }}') }}

select * from {{ ref('tarelift__int_tally') }}
