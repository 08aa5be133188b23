version: 2

models:
  - name: tarelift__bias
    description: "One row for each metric and placebo group: the bias that its placebos show."
    columns:
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: placebo_group
        data_type: varchar
        description: The group of placebos.
      - name: n_placebos
        data_type: bigint
        description: The number of placebos in the group.
      - name: model
        data_type: varchar
        description: The bias model that was fitted.
      - name: status
        data_type: varchar
        description: "`ok`, or why a number is missing or needs care."
      - name: bias_mean
        data_type: double
        description: Posterior mean of the average bias.
      - name: bias_mean_lower
        data_type: double
        description: Lower end of the equal-tailed interval for the average bias.
      - name: bias_mean_upper
        data_type: double
        description: Upper end of the equal-tailed interval for the average bias.
      - name: bias_sd
        data_type: double
        description: Posterior mean of the spread of bias between tests.
      - name: bias_sd_lower
        data_type: double
        description: Lower end of the equal-tailed interval for the spread of bias.
      - name: bias_sd_upper
        data_type: double
        description: Upper end of the equal-tailed interval for the spread of bias.
      - name: expected_abs_bias
        data_type: double
        description: The mean absolute bias of a new test.
