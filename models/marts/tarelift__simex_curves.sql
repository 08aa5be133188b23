{{ tarelift.tarelift__fitted('simex_curves') }}
