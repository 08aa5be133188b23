select * from {{ ref('tarelift__gate') }}
order by input
