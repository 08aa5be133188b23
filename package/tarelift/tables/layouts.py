"""The columns of each fitted table. Each has a `metric` column, and is sorted by it."""

from tarelift.schema import ASSEMBLED, COUNT, DATE, FLAG, NUMBER, TEXT, schema

SCHEMAS = {
    "effects": schema(
        (TEXT, "experiment_id variant metric placebo_group"),
        (COUNT, "n_placebos"),
        (TEXT, "status"),
        (NUMBER, "interval_level raw_estimate raw_std_error raw_lower raw_upper"),
        (NUMBER, "adjusted_mean adjusted_sd adjusted_lower adjusted_upper calibrated_p_value"),
        (NUMBER, "shrunk_mean shrunk_sd shrunk_lower shrunk_upper"),
        (NUMBER, "prob_improves expected_loss power replication_prob"),
        (FLAG, "is_win is_launched"),
        (TEXT, "team"),
        (DATE, "date"),
        (TEXT, "period idea_id"),
        (FLAG, "is_running is_holdout"),
    ),
    "segment_effects": schema(
        (TEXT, "experiment_id variant metric segment status"),
        (NUMBER, "raw_estimate raw_std_error shrunk_mean shrunk_sd shrunk_lower shrunk_upper overall_mean"),
    ),
    "bias": schema(
        (TEXT, "metric placebo_group"),
        (COUNT, "n_placebos"),
        (TEXT, "model status"),
        (NUMBER, "bias_mean bias_mean_lower bias_mean_upper bias_sd bias_sd_lower bias_sd_upper"),
        (NUMBER, "expected_abs_bias inflation tail_dof pooled_effect_mean pooled_effect_sd"),
        (TEXT, "engine"),
        (NUMBER, "r_hat effective_sample_size"),
        (COUNT, "divergences"),
        (NUMBER, "prob_biased"),
    ),
    "bias_slopes": schema((TEXT, "metric placebo_group term"), (NUMBER, "slope slope_lower slope_upper")),
    "calibration": schema(
        (TEXT, "metric placebo_group"),
        (NUMBER, "level"),
        (COUNT, "n_placebos"),
        (NUMBER, "raw_coverage held_out_coverage"),
        (TEXT, "status"),
    ),
    "placebo_checks": schema(
        (TEXT, "placebo_id metric placebo_group paired_with"),
        (FLAG, "is_used"),
        (NUMBER, "estimate std_error true_effect held_out_z held_out_p_value held_out_log_score influence"),
        (FLAG, "is_outlier"),
    ),
    "effect_quantiles": schema(
        (TEXT, "metric"), (NUMBER, "quantile observed effect effect_lower effect_upper")
    ),
    "simex_curves": schema((TEXT, "metric"), (NUMBER, "quantile noise_multiple simulated fitted")),
    "metrics": schema(
        (TEXT, "metric"),
        (COUNT, "n_experiments"),
        (TEXT, "status"),
        (FLAG, "higher_is_better"),
        (TEXT, "modelled_as"),
        (NUMBER, "effect_mean effect_sd effect_sd_lower effect_sd_upper share_improving observed_win_rate"),
        (NUMBER, "false_win_rate exaggeration_ratio median_power prior_mean prior_sd std_error_exponent"),
        (FLAG, "is_primary"),
        (NUMBER, "guardrail launch_cost"),
        (TEXT, "unit"),
        (NUMBER, "unit_value"),
    ),
    "effect_groups": schema(
        (TEXT, "metric covariate level"),
        (COUNT, "n_experiments"),
        (NUMBER, "effect_mean effect_sd share_improving"),
    ),
    "launch_policies": schema(
        (TEXT, "metric rule"),
        (NUMBER, "alpha launch_rate expected_gain false_launch_rate"),
        (FLAG, "is_best"),
        (NUMBER, "break_even_cost"),
    ),
    "plans": schema(
        (TEXT, "metric"),
        (NUMBER, "traffic_multiple traffic std_error prob_win expected_gain gain_per_traffic"),
        (FLAG, "is_best"),
    ),
    "backtests": schema(
        (TEXT, "metric check_name holdout_id"),
        (COUNT, "n n_totalled"),
        (NUMBER, "claimed_total predicted_total predicted_lower predicted_upper realised_total"),
        (NUMBER, "raw_coverage coverage"),
        (TEXT, "verdict status"),
    ),
    "metric_pairs": schema(
        (TEXT, "metric other_metric"),
        (COUNT, "n_experiments"),
        (NUMBER, "effect_correlation effect_correlation_lower effect_correlation_upper"),
        (NUMBER, "noise_correlation slope"),
    ),
    "decisions": schema(
        (TEXT, "experiment_id variant metric"),
        (NUMBER, "prob_best prob_guardrails_hold expected_gain value_of_waiting"),
        (TEXT, "recommendation reason"),
    ),
    "impact": schema(
        (TEXT, "metric team period status"),
        (COUNT, "n_launches"),
        (NUMBER, "claimed_total shrunk_total shrunk_total_lower shrunk_total_upper"),
        (NUMBER, "company_total company_total_lower company_total_upper"),
        (NUMBER, "value_total value_total_lower value_total_upper"),
    ),
    "findings": ASSEMBLED["findings"],
}
