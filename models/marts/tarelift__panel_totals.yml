version: 2

models:
  - name: tarelift__panel_totals
    description: For each estimate made from a panel, the outcome that treatment added, in all and by cohort.
    columns:
      - name: experiment_id
        data_type: varchar
        description: The experiment.
      - name: variant
        data_type: varchar
        description: Its variant.
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: cohort
        data_type: varchar
        description: "`all`, or where starts are staggered, the first and last period of a part of it."
      - name: n_units
        data_type: bigint
        description: The treated units.
      - name: estimate
        data_type: double
        description: The raw effect, on the design's `effect_scale`.
      - name: observed_total
        data_type: double
        description: The outcome, summed over the treated units and periods.
      - name: incremental_total
        data_type: double
        description: That sum less its counterfactual.
      - name: incremental_total_lower
        data_type: double
        description: The lower end of its interval, from the placebos' spread.
      - name: incremental_total_upper
        data_type: double
        description: The upper end of that interval.
      - name: detectable_effect
        data_type: double
        description: The smallest effect that such a test detects with 80% power, on the scale of `estimate`.
