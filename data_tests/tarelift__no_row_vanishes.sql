-- Rows read equal rows used, superseded and set aside, and each of those is where it should be.
{{ tarelift.tarelift__miscounts(tarelift.tarelift__summary_counts()) }}
