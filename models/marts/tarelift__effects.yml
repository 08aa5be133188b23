version: 2

models:
  - name: tarelift__effects
    description: "One row for each experiment, variant and metric: its effect as given, after placebos, and after shrinkage."
    columns:
      - name: experiment_id
        data_type: varchar
        description: The experiment's id, as text.
      - name: variant
        data_type: varchar
        description: The arm that is compared with the control.
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: placebo_group
        data_type: varchar
        description: The group of placebos that speaks for this row's bias.
      - name: n_placebos
        data_type: bigint
        description: The number of placebos in the group.
      - name: status
        data_type: varchar
        description: "`ok`, or why a number is missing or needs care."
      - name: interval_level
        data_type: double
        description: The level of every interval in the row.
      - name: raw_estimate
        data_type: double
        description: The estimate as given.
      - name: raw_std_error
        data_type: double
        description: The standard error as given.
      - name: raw_lower
        data_type: double
        description: Lower end of the equal-tailed interval for the estimate as given.
      - name: raw_upper
        data_type: double
        description: Upper end of the equal-tailed interval for the estimate as given.
      - name: adjusted_mean
        data_type: double
        description: The effect's posterior mean after the placebos' bias is removed.
      - name: adjusted_sd
        data_type: double
        description: The effect's posterior standard deviation after placebos.
      - name: adjusted_lower
        data_type: double
        description: Lower end of the equal-tailed interval for the effect after placebos.
      - name: adjusted_upper
        data_type: double
        description: Upper end of the equal-tailed interval for the effect after placebos.
      - name: calibrated_p_value
        data_type: double
        description: The two-sided tail of the estimate under the placebos' predictive distribution.
      - name: shrunk_mean
        data_type: double
        description: The effect's posterior mean after placebos and the metric's effect distribution. The best single guess.
      - name: shrunk_sd
        data_type: double
        description: The shrunk posterior's standard deviation.
      - name: shrunk_lower
        data_type: double
        description: Lower end of the equal-tailed interval for the shrunk effect.
      - name: shrunk_upper
        data_type: double
        description: Upper end of the equal-tailed interval for the shrunk effect.
      - name: prob_improves
        data_type: double
        description: The chance that the effect moves strictly in the metric's good direction.
      - name: expected_loss
        data_type: double
        description: The mean harm of launching, with gains counted as 0.
      - name: power
        data_type: double
        description: The chance that a repeat of this design is significant in either direction.
      - name: replication_prob
        data_type: double
        description: The chance that a repeat of this design is significant in the direction of this estimate.
      - name: is_win
        data_type: boolean
        description: Whether the adjusted estimate is significant in the good direction.
      - name: is_launched
        data_type: boolean
        description: Whether the row counts as a launch in `tarelift__impact`.
      - name: team
        data_type: varchar
        description: The team that ran the experiment.
      - name: date
        data_type: date
        description: The date of the result.
      - name: period
        data_type: varchar
        description: The period that it is totalled in, as given or else the quarter of `date`.
      - name: idea_id
        data_type: varchar
        description: The experiment in which this idea was first run. Its own, unless the row is a re-run.
      - name: is_running
        data_type: boolean
        description: Whether the experiment has yet to end. It is then in no fit and no total.
      - name: is_holdout
        data_type: boolean
        description: Whether the row measures a set of launches together. It is then not shrunk.
