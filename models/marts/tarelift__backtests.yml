version: 2

models:
  - name: tarelift__backtests
    description: Raw claims and Tarelift's predictions beside what then happened, out of sample.
    columns:
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: check_name
        data_type: varchar
        description: "`reruns`, `looks`, `later_experiments` or `holdout`."
      - name: holdout_id
        data_type: varchar
        description: The holdout's `experiment_id`. NULL for the other checks.
      - name: n
        data_type: bigint
        description: The results that were predicted, or a holdout's launches.
      - name: n_totalled
        data_type: bigint
        description: The wins among them, or a holdout's launches.
      - name: claimed_total
        data_type: double
        description: The total that the raw estimates promised.
      - name: predicted_total
        data_type: double
        description: The total that Tarelift predicted.
      - name: predicted_lower
        data_type: double
        description: The lower end of the interval for `realised_total`, with that number's own noise.
      - name: predicted_upper
        data_type: double
        description: The upper end of that interval.
      - name: realised_total
        data_type: double
        description: The total that was then measured, less any bias that placebos show.
      - name: raw_coverage
        data_type: double
        description: The share of the results that fell within the raw estimates' intervals for them.
      - name: coverage
        data_type: double
        description: The share that fell within Tarelift's intervals for them.
      - name: verdict
        data_type: varchar
        description: "`holds`, or `overstated`, `understated` or `too_sure`. NULL where nothing could be judged."
      - name: status
        data_type: varchar
        description: "`ok`, or which way the check failed, or why a number is NULL."
