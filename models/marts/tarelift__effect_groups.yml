version: 2

models:
  - name: tarelift__effect_groups
    description: The true effects at each level of each covariate, pooled as far as the levels are alike.
    columns:
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: covariate
        data_type: varchar
        description: One of `effect_covariates`, such as `team` or `date`.
      - name: level
        data_type: varchar
        description: A category, a date's quarter, or a number or its quartile; `unknown` where it is missing.
      - name: n_experiments
        data_type: bigint
        description: The number of estimates at that level.
      - name: effect_mean
        data_type: double
        description: The mean true effect of such experiments.
      - name: effect_sd
        data_type: double
        description: The standard deviation of their true effects.
      - name: share_improving
        data_type: double
        description: The share of them that truly improve the metric. NULL where no signal was found.
