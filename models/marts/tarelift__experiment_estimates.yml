version: 2

models:
  - name: tarelift__experiment_estimates
    description: One row for each experiment, variant and metric in use, in Tarelift's own columns.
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
      - name: estimate
        data_type: double
        description: The estimated effect.
      - name: std_error
        data_type: double
        description: The estimate's standard error. NULL only where no placebo of the group has one.
      - name: date
        data_type: date
        description: The date of the result, which sets its quarter in the impact table.
      - name: team
        data_type: varchar
        description: The team that ran the experiment.
      - name: is_launched
        data_type: boolean
        description: Whether the variant launched, as the input records it.
      - name: higher_is_better
        data_type: boolean
        description: The metric's good direction, where the input records it.
      - name: is_ratio
        data_type: boolean
        description: True for a relative lift between positive means, which is modelled as a log ratio.
      - name: covariates
        data_type: double[]
        description: The values of the bias covariates, in the order in which the setting names them.
      - name: counts
        data_type: double[]
        description: "For rows given as counts: control n and conversions, then treatment n and conversions."
