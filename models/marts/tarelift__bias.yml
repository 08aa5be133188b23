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
        description: >-
          The likeliest bias model: `normal`, `student_t`, `inflated` or `binomial`, after `paired`
          where placebos share an experiment's bias. `paired` alone is normal.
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
        description: Posterior mean of the spread of bias between tests. Under `student_t` it is a scale.
      - name: bias_sd_lower
        data_type: double
        description: Lower end of the equal-tailed interval for the spread of bias.
      - name: bias_sd_upper
        data_type: double
        description: Upper end of the equal-tailed interval for the spread of bias.
      - name: expected_abs_bias
        data_type: double
        description: The mean absolute bias of a new test.
      - name: inflation
        data_type: double
        description: >-
          Posterior mean of the factor on standard errors. It is 1 unless `inflated` has weight.
      - name: tail_dof
        data_type: double
        description: Posterior mean of the degrees of freedom. NULL unless the model is `student_t`.
      - name: pooled_effect_mean
        data_type: double
        description: >-
          The mean effect in the joint paired model. NULL unless the group is paired and serves five
          experiments or more.
      - name: pooled_effect_sd
        data_type: double
        description: The spread of effects in the joint paired model.
      - name: engine
        data_type: varchar
        description: "`exact` for quadrature or `pymc` for sampling."
      - name: r_hat
        data_type: double
        description: The largest R-hat among the sampled parameters. NULL for the exact engine.
      - name: effective_sample_size
        data_type: double
        description: The smallest bulk effective sample size. NULL for the exact engine.
      - name: divergences
        data_type: bigint
        description: The number of divergent transitions. NULL for the exact engine.
      - name: prob_biased
        data_type: double
        description: >-
          The chance that the placebos are not clean. The other columns describe the bias if so, and
          experiments are adjusted by this share of it. It is 1 under your own bias priors.
