version: 2

models:
  - name: tarelift__decisions
    description: One recommendation for each variant, from all its metrics.
    columns:
      - name: experiment_id
        data_type: varchar
        description: The experiment's name.
      - name: variant
        data_type: varchar
        description: The variant's name.
      - name: metric
        data_type: varchar
        description: The metric that decides it, or its first one if none does.
      - name: prob_best
        data_type: double
        description: The chance that it beats the control and every other variant of its experiment.
      - name: prob_guardrails_hold
        data_type: double
        description: The chance that all guardrails hold. 1 without any, and NULL if one was not measured.
      - name: expected_gain
        data_type: double
        description: The gain from launching it, net of `launch_cost`. Positive is good.
      - name: value_of_waiting
        data_type: double
        description: What a running test would gain by going on, net of what its traffic would earn elsewhere, or 0.
      - name: recommendation
        data_type: varchar
        description: One of `launch`, `do not launch` and `keep running`. NULL if no metric can decide.
      - name: reason
        data_type: varchar
        description: Why, in words.
