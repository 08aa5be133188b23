select
    experiment_id,
    raw_estimate as claimed,
    shrunk_mean as likely,
    prob_improves
from {{ source('tarelift', 'tarelift__effects') }}
where is_launched
