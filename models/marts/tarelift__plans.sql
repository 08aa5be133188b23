{{ tarelift.tarelift__fitted('plans') }}
