{{ tarelift.tarelift__fitted('launch_policies') }}
