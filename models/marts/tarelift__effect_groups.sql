{{ tarelift.tarelift__fitted('effect_groups') }}
