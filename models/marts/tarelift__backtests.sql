{{ tarelift.tarelift__fitted('backtests') }}
