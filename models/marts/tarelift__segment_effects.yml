version: 2

models:
  - name: tarelift__segment_effects
    description: One row for each experiment, variant, metric and segment, shrunk towards the whole experiment.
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
      - name: segment
        data_type: varchar
        description: The part of the experiment's users.
      - name: status
        data_type: varchar
        description: "`ok`, or why a number is missing."
      - name: raw_estimate
        data_type: double
        description: The segment's estimate as given.
      - name: raw_std_error
        data_type: double
        description: Its standard error as given.
      - name: shrunk_mean
        data_type: double
        description: The posterior mean of the segment's effect. The best single guess.
      - name: shrunk_sd
        data_type: double
        description: That posterior's standard deviation.
      - name: shrunk_lower
        data_type: double
        description: Lower end of the equal-tailed interval for the segment's effect.
      - name: shrunk_upper
        data_type: double
        description: Upper end of the equal-tailed interval for the segment's effect.
      - name: overall_mean
        data_type: double
        description: The whole experiment's shrunk mean, or its adjusted one where it is not shrunk.
