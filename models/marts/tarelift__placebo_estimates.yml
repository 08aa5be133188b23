version: 2

models:
  - name: tarelift__placebo_estimates
    description: One row for each placebo in use, with the group that it was matched to.
    columns:
      - name: placebo_id
        data_type: varchar
        description: The placebo's id, where it has one.
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: placebo_group
        data_type: varchar
        description: The group of placebos that speaks for this row's bias.
      - name: experiment_id
        data_type: varchar
        description: The experiment that the placebo was run for.
      - name: paired_with
        data_type: varchar
        description: The experiment whose very bias this placebo shares.
      - name: estimate
        data_type: double
        description: The estimated effect.
      - name: std_error
        data_type: double
        description: The estimate's standard error. NULL only where no placebo of the group has one.
      - name: true_effect
        data_type: double
        description: "The known effect: 0 unless this is a positive control."
      - name: date
        data_type: date
        description: The date of the result.
      - name: is_ratio
        data_type: boolean
        description: True for a relative lift between positive means, which is modelled as a log ratio.
      - name: covariates
        data_type: double[]
        description: The values of the bias covariates, in the order in which the setting names them.
      - name: counts
        data_type: double[]
        description: "For rows given as counts: control n and conversions, then treatment n and conversions."
      - name: df
        data_type: double
        description: The degrees of freedom of the standard error. NULL is infinite.
