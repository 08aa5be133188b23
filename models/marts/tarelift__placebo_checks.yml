version: 2

models:
  - name: tarelift__placebo_checks
    description: >-
      One row for each placebo, checked against the others of its group. Join on metric and placebo_group to
      see which placebos an estimate used.
    columns:
      - name: placebo_id
        data_type: varchar
        description: The placebo's id, if it has one.
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: placebo_group
        data_type: varchar
        description: The group of placebos.
      - name: paired_with
        data_type: varchar
        description: The experiment whose bias this placebo shares, if any.
      - name: is_used
        data_type: boolean
        description: False for a copy of another placebo, or a window that overlaps one in use.
      - name: estimate
        data_type: double
        description: The placebo's estimate.
      - name: std_error
        data_type: double
        description: Its standard error, if it has one.
      - name: true_effect
        data_type: double
        description: Its known effect, which is 0 except for a positive control.
      - name: held_out_z
        data_type: double
        description: >-
          The normal score of the placebo under the prediction of the others. NULL if it is unused or alone.
      - name: held_out_p_value
        data_type: double
        description: Its two-sided tail under that prediction.
      - name: held_out_log_score
        data_type: double
        description: Its log density under that prediction, on the scale modelled. Higher is better.
      - name: influence
        data_type: double
        description: The group's average bias with this placebo less that without it, on the scale modelled.
      - name: is_outlier
        data_type: boolean
        description: True if `held_out_p_value` is under 1% divided by the number of placebos in its group.
