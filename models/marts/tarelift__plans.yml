version: 2

models:
  - name: tarelift__plans
    description: What a metric's next test would earn at each size.
    columns:
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: traffic_multiple
        data_type: double
        description: The test's traffic over that of the metric's median experiment.
      - name: traffic
        data_type: double
        description: The units in the test's two arms. NULL if the input has no arm sizes.
      - name: std_error
        data_type: double
        description: The standard error that the test would report.
      - name: prob_win
        data_type: double
        description: The chance of a significant improvement.
      - name: expected_gain
        data_type: double
        description: The gain of one test under the `posterior` rule, net of the costs of tests and launches.
      - name: gain_per_traffic
        data_type: double
        description: The gain for each median experiment's worth of traffic.
      - name: is_best
        data_type: boolean
        description: True for the size that earns most from fixed traffic. None is if none pays, or without a signal.
