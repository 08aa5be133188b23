{{ tarelift.tarelift__fitted('effect_quantiles') }}
