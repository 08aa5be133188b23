version: 2

models:
  - name: tarelift__looks
    description: Each usable snapshot of the experiments that have several, the last included, as it was given.
    columns:
      - name: experiment_id
        data_type: varchar
        description: The experiment's id.
      - name: variant
        data_type: varchar
        description: The variant.
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: look_number
        data_type: bigint
        description: The snapshot's place in time, from 1.
      - name: date
        data_type: date
        description: Its date, if it has one.
      - name: estimate
        data_type: double
        description: The raw estimate at that look.
      - name: std_error
        data_type: double
        description: Its standard error.
