{{ tarelift.tarelift__fitted('metric_pairs') }}
