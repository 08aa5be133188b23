{{ tarelift.tarelift__fitted('impact') }}
