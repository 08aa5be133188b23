version: 2

models:
  - name: tarelift__panel_paths
    description: For each estimate made from a panel, the treated units' outcome and what it would have been.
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
      - name: period
        data_type: varchar
        description: The period, in local time where it has a zone.
      - name: period_number
        data_type: bigint
        description: The period's place in the panel, from 1. Sort by this.
      - name: n_units
        data_type: bigint
        description: The units under treatment in the period, or where none is, those still to be treated.
      - name: observed
        data_type: double
        description: Those units' mean outcome.
      - name: counterfactual
        data_type: double
        description: What that mean would have been without treatment. Before treatment, the fit.
      - name: is_treated
        data_type: boolean
        description: Whether any unit was under treatment.
