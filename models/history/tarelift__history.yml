version: 2

models:
  - name: tarelift__history
    description: One row each time that a result appears, goes or moves by enough to matter, with the cause. Rows are only ever added.
    columns:
      - name: format_version
        data_type: integer
        description: The layout of this row. Later releases read every earlier one.
      - name: run_number
        data_type: bigint
        description: Counts the runs that changed something, from 1. It orders the history, whatever the clock said.
      - name: run_id
        data_type: varchar
        description: dbt's `invocation_id` for the run.
      - name: changed_at
        data_type: timestamp
        description: When the run began, in UTC.
      - name: table_name
        data_type: varchar
        description: "The table that holds the result: `tarelift__effects`, `tarelift__bias`, `tarelift__metrics` or `tarelift__impact`."
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: experiment_id
        data_type: varchar
        description: The experiment, for a row of `tarelift__effects`.
      - name: variant
        data_type: varchar
        description: The arm, for a row of `tarelift__effects`.
      - name: placebo_group
        data_type: varchar
        description: The group, for a row of `tarelift__bias`.
      - name: team
        data_type: varchar
        description: The team, for a row of `tarelift__impact`.
      - name: period
        data_type: varchar
        description: The period, for a row of `tarelift__impact`.
      - name: change
        data_type: varchar
        description: "`added`, `changed` or `removed`; or `refitted`, for a metric that was fitted again and whose own row stayed the same."
      - name: cause
        data_type: varchar
        description: What differed since the metric's last fit, such as `experiments, setting interval_level`; or `repair`, where nothing did and the history lacked the row.
      - name: data_changed
        data_type: boolean
        description: Whether the metric's experiments, placebos or launches changed. NULL where an upgrade made that impossible to tell.
      - name: settings_changed
        data_type: boolean
        description: Whether a setting in force for the metric changed.
      - name: version_changed
        data_type: boolean
        description: Whether the library, or one that it computes with, changed.
      - name: measure
        data_type: varchar
        description: The column of the result's table that `value` holds.
      - name: value
        data_type: double
        description: The result's main number after the run. NULL once it is removed.
      - name: value_lower
        data_type: double
        description: Lower end of the interval for that number.
      - name: value_upper
        data_type: double
        description: Upper end of the interval for that number.
      - name: previous_value
        data_type: double
        description: The main number as it was last recorded.
      - name: previous_value_lower
        data_type: double
        description: Lower end of the interval as it was last recorded.
      - name: previous_value_upper
        data_type: double
        description: Upper end of the interval as it was last recorded.
      - name: raw_value
        data_type: double
        description: An effect's `raw_estimate`, or a total's `claimed_total`.
      - name: previous_raw_value
        data_type: double
        description: The raw value as it was last recorded.
      - name: adjusted_value
        data_type: double
        description: An effect's `adjusted_mean`.
      - name: previous_adjusted_value
        data_type: double
        description: The adjusted value as it was last recorded.
      - name: status
        data_type: varchar
        description: The result's `status` after the run.
      - name: library_version
        data_type: varchar
        description: The library's release, then a digest of its code.
      - name: settings
        data_type: varchar
        description: On a metric's own row, the settings of its fit that differ from the defaults, as JSON.
      - name: data_fingerprint
        data_type: varchar
        description: On a metric's own row, hashes of its input as JSON, by which the next run tells what changed.
      - name: result_hash
        data_type: bigint
        description: A hash of every column of the result, by which the next run tells whether it changed.
      - name: is_win
        data_type: boolean
        description: An effect's `is_win` after the run. NULL in rows that release 0.1.0 wrote.
      - name: is_launched
        data_type: boolean
        description: An effect's `is_launched` after the run. NULL in rows that release 0.1.0 wrote.
