version: 2

models:
  - name: tarelift__launch_policies
    description: What each launch rule would earn on a metric.
    columns:
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: rule
        data_type: varchar
        description: "`p_value` launches on a one-sided test; `posterior` launches when the shrunk gain exceeds the cost."
      - name: alpha
        data_type: double
        description: The one-sided level of a `p_value` rule, otherwise NULL.
      - name: launch_rate
        data_type: double
        description: The share of experiments that would launch.
      - name: expected_gain
        data_type: double
        description: The gain for each experiment run, net of any launch cost, and positive when good.
      - name: false_launch_rate
        data_type: double
        description: The share of launches that don't improve the metric. NULL if nothing would launch.
      - name: is_best
        data_type: boolean
        description: True for the metric's one rule with the highest gain.
      - name: break_even_cost
        data_type: double
        description: The launch cost at which this rule and the usual test earn the same. NULL if they launch as often.
