{{ tarelift.tarelift__fitted('effects') }}
