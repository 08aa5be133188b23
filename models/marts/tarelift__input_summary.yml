version: 2

models:
  - name: tarelift__input_summary
    description: One row for each input. Its rows always equal those used, superseded and set aside.
    columns:
      - name: input
        data_type: varchar
        description: "`experiments` or `placebos`, or the `units` or `panel` that they were made from."
      - name: n_rows
        data_type: bigint
        description: Rows read.
      - name: n_used
        data_type: bigint
        description: Rows in the estimate table, and the control arms that they were compared with.
      - name: n_superseded
        data_type: bigint
        description: Rows replaced by a later snapshot.
      - name: n_set_aside
        data_type: bigint
        description: Rows not used, each listed in `tarelift__input_issues`.
      - name: n_controls
        data_type: bigint
        description: Of the rows used, those that are control arms and so have no estimate of their own.
      - name: n_warnings
        data_type: bigint
        description: Warnings in `tarelift__input_issues` about rows that were used.
