version: 2

models:
  - name: tarelift__input_issues
    description: One row for each input row that was set aside, and for each warning about one that was used.
    columns:
      - name: input
        data_type: varchar
        description: "`experiments` or `placebos`, or the `units` or `panel` that they were made from."
      - name: source
        data_type: varchar
        description: The file or relation that holds the row.
      - name: row_id
        data_type: bigint
        description: The row's position among the source's data rows, from 1.
      - name: n_rows
        data_type: bigint
        description: How many input rows this stands for. More than 1 only for unit rows and panels.
      - name: severity
        data_type: varchar
        description: >-
          `error` for an unusable row, `info` for one left out on purpose, and `warning` for one that was
          used all the same.
      - name: reason
        data_type: varchar
        description: What is wrong.
      - name: fix
        data_type: varchar
        description: What to do about it.
      - name: experiment_id
        data_type: varchar
        description: The row's experiment id, if it has one.
      - name: placebo_id
        data_type: varchar
        description: The row's placebo id, if it has one.
      - name: metric
        data_type: varchar
        description: The row's metric, if it has one.
      - name: row_as_given
        data_type: varchar
        description: The row as it was read, as a JSON object.
      - name: line
        data_type: bigint
        description: The line on which the row starts in an editor, or its row in a spreadsheet. NULL for other sources.
      - name: cells
        data_type: varchar
        description: The cells that the reason names, as they were given.
      - name: is_launch_unknown
        data_type: boolean
        description: True if the row's `is_launched` can't be read.
