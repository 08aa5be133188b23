{{ tarelift.tarelift__fitted('placebo_checks') }}
