version: 2

models:
  - name: tarelift__metric_pairs
    description: How a metric's true effects go with those of each metric that it draws on.
    columns:
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: other_metric
        data_type: varchar
        description: A metric that it draws on, or one that is the same measurement.
      - name: n_experiments
        data_type: bigint
        description: The finished variants that have both.
      - name: effect_correlation
        data_type: double
        description: The correlation of their true effects.
      - name: effect_correlation_lower
        data_type: double
        description: The lower end of its interval.
      - name: effect_correlation_upper
        data_type: double
        description: The upper end of its interval.
      - name: noise_correlation
        data_type: double
        description: The correlation of their errors.
      - name: slope
        data_type: double
        description: The true effect on `metric` for each unit of true effect on `other_metric`.
