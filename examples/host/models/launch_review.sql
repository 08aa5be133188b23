select
    experiment_id,
    raw_estimate as claimed,
    shrunk_mean as likely,
    prob_improves
from {{ ref('tarelift', 'tarelift__effects') }}
where is_launched
