version: 2

models:
  - name: tarelift__experiment_estimates
    description: One row for each experiment, variant, metric and segment in use, in Tarelift's own columns.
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
        description: Whether the variant launched, as the input records it on this or another metric.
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
      - name: df
        data_type: double
        description: The degrees of freedom of the standard error. NULL is infinite.
      - name: planned_std_error
        data_type: double
        description: The standard error that the experiment would have at its planned end.
      - name: first_std_error
        data_type: double
        description: The standard error at the earliest usable snapshot. NULL if there is no earlier one.
      - name: n_looks
        data_type: bigint
        description: The number of usable snapshots, this one included. NULL if there is no earlier one.
      - name: effect_levels
        data_type: varchar[]
        description: For each effect covariate but team and date, in the setting's order, its category or ISO date.
      - name: effect_values
        data_type: double[]
        description: For the same covariates, the number, the flag as 0 or 1, or the date as days since 1970.
      - name: control_n
        data_type: double
        description: The units in the control arm, where the input gives them.
      - name: treatment_n
        data_type: double
        description: The units in the variant's arm, where the input gives them.
      - name: planned_share
        data_type: double
        description: The share of the two arms' units that the variant was meant to get.
      - name: half_estimate
        data_type: double
        description: The estimate at the earlier usable snapshot that is nearest half of this one's information.
      - name: half_std_error
        data_type: double
        description: The standard error at that snapshot. Both are NULL if there is no earlier one.
      - name: reach
        data_type: double
        description: The share of the metric's company-wide total that the experiment touched. NULL counts as 1.
      - name: segment
        data_type: varchar
        description: The part of the experiment's users that the row is of. NULL for the whole experiment.
      - name: rerun_of
        data_type: varchar
        description: The experiment that this one repeats.
      - name: holdout_id
        data_type: varchar
        description: The holdout that withheld this launch.
      - name: period
        data_type: varchar
        description: The totals' period, where the input gives one.
      - name: idea_id
        data_type: varchar
        description: On a re-run, the experiment that its chain of re-runs began with.
      - name: idea_variant
        data_type: varchar
        description: On a re-run, the variant of that experiment that it repeats.
      - name: is_running
        data_type: boolean
        description: Whether the experiment has yet to end, where the input says.
      - name: is_holdout
        data_type: boolean
        description: Whether the row measures a set of launches together, where the input says or a `holdout_id` names it.
      - name: noise_correlations
        data_type: struct(metric varchar, correlation double)[]
        description: From unit rows, the correlation of this error with that of the variant on each other metric.
