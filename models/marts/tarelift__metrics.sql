{{ tarelift.tarelift__fitted('metrics') }}
