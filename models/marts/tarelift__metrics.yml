version: 2

models:
  - name: tarelift__metrics
    description: "One row for each metric: its true effects, and how far its wins can be trusted."
    columns:
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: n_experiments
        data_type: bigint
        description: The number of estimates, one for each experiment and variant.
      - name: status
        data_type: varchar
        description: "`ok`, or why a number is missing or needs care."
      - name: higher_is_better
        data_type: boolean
        description: The metric's good direction.
      - name: modelled_as
        data_type: varchar
        description: "`log ratio` for lifts that are modelled as such, otherwise `given`."
      - name: effect_mean
        data_type: double
        description: The mean true effect.
      - name: effect_sd
        data_type: double
        description: The standard deviation of the true effects.
      - name: effect_sd_lower
        data_type: double
        description: Lower end of the equal-tailed interval for that standard deviation.
      - name: effect_sd_upper
        data_type: double
        description: Upper end of the equal-tailed interval for that standard deviation.
      - name: share_improving
        data_type: double
        description: The share of experiments that truly improve the metric.
      - name: observed_win_rate
        data_type: double
        description: The share of estimates that are wins.
      - name: false_win_rate
        data_type: double
        description: The expected share of those wins that don't improve the metric.
      - name: exaggeration_ratio
        data_type: double
        description: The wins' adjusted estimates over their true effects.
      - name: median_power
        data_type: double
        description: The median power of an experiment against its true effect.
      - name: prior_mean
        data_type: double
        description: The mean of a normal prior for the next experiment's effect.
      - name: prior_sd
        data_type: double
        description: That prior's standard deviation, at which it shrinks an ordinary win as Tarelift does.
      - name: std_error_exponent
        data_type: double
        description: Effects scale with the planned standard error to this power. 0 where no dependence was found.
      - name: is_primary
        data_type: boolean
        description: True for the `primary_metric`.
      - name: guardrail
        data_type: double
        description: The most harm that `guardrails` allows on the metric. NULL if it is not among them.
      - name: launch_cost
        data_type: double
        description: The `launch_cost` that the metric's launch rules allow for.
      - name: unit
        data_type: varchar
        description: The label of the metric's unit, from its settings.
      - name: unit_value
        data_type: double
        description: The money that one unit of effect is worth, from its settings.
