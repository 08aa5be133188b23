version: 2

models:
  - name: tarelift__effect_quantiles
    description: The percentiles of each metric's true effects, for a randomly chosen experiment.
    columns:
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: quantile
        data_type: double
        description: From 0.01 to 0.99.
      - name: observed
        data_type: double
        description: The unweighted quantile of the bias-adjusted estimates.
      - name: effect
        data_type: double
        description: The quantile of the true effects.
      - name: effect_lower
        data_type: double
        description: Lower end of the equal-tailed interval for that quantile.
      - name: effect_upper
        data_type: double
        description: Upper end of the equal-tailed interval for that quantile.
