{{ tarelift.tarelift__fitted('segment_effects') }}
