{{ tarelift.tarelift__fitted('bias') }}
