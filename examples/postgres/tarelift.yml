experiments: warehouse:analytics.experiment_results
write_to: tarelift
