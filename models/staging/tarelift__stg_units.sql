{{ config(materialized='view') }}

{{ tarelift.tarelift__stage_input('units') }}
