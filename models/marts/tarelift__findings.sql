{{ tarelift.tarelift__fitted('findings') }}
