{{ tarelift.tarelift__fitted('bias_slopes') }}
