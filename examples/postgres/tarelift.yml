experiments: warehouse:analytics.experiment_results
placebos: warehouse:analytics.aa_results
write_to: tarelift
