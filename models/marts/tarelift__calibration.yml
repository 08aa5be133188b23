version: 2

models:
  - name: tarelift__calibration
    description: >-
      One row for each placebo group and level: how often intervals cover the placebos' known effect.
    columns:
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: placebo_group
        data_type: varchar
        description: The group of placebos.
      - name: level
        data_type: double
        description: The nominal level of the intervals.
      - name: n_placebos
        data_type: bigint
        description: The number of independent placebos that were scored.
      - name: raw_coverage
        data_type: double
        description: The share of placebos whose raw interval covers their true effect.
      - name: held_out_coverage
        data_type: double
        description: The same share, for intervals adjusted by the group's other placebos.
      - name: status
        data_type: varchar
        description: "`ok`, or why a coverage is missing."
