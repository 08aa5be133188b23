version: 2

models:
  - name: tarelift__input_summary
    description: One row for each input. Its rows always equal those used, superseded and set aside.
    columns:
      - name: input
        data_type: varchar
        description: "`experiments` or `placebos`."
      - name: n_rows
        data_type: bigint
        description: Rows read.
      - name: n_used
        data_type: bigint
        description: Rows in the estimate table.
      - name: n_superseded
        data_type: bigint
        description: Rows replaced by a later snapshot.
      - name: n_set_aside
        data_type: bigint
        description: Rows not used, each listed in `tarelift__input_issues`.
