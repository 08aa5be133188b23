{{ tarelift.tarelift__fitted('findings', beside=ref('tarelift__int_design_findings')) }}
