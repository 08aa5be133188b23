{{ tarelift.tarelift__fitted('decisions') }}
