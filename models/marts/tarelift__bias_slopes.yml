version: 2

models:
  - name: tarelift__bias_slopes
    description: >-
      One row for each placebo group and thing that its bias depends on. Empty without covariates or
      positive controls.
    columns:
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: placebo_group
        data_type: varchar
        description: The group of placebos.
      - name: term
        data_type: varchar
        description: A covariate's name, or `true_effect` for positive controls.
      - name: slope
        data_type: double
        description: >-
          Posterior mean of the bias per unit of the term (per day for a date). For `true_effect`, -0.1
          means that estimates show 90% of an effect.
      - name: slope_lower
        data_type: double
        description: Lower end of the equal-tailed interval for the slope.
      - name: slope_upper
        data_type: double
        description: Upper end of the equal-tailed interval for the slope.
