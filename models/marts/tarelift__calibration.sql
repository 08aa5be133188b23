{{ tarelift.tarelift__fitted('calibration') }}
