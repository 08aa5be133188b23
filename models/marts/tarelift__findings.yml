version: 2

models:
  - name: tarelift__findings
    description: Every conclusion and correction, under a code that stays the same from release to release.
    columns:
      - name: code
        data_type: varchar
        description: What was found, such as `biased` or `no_signal`. Filter on this, and never on `message`.
      - name: severity
        data_type: varchar
        description: "`warning` where a reader should look, otherwise `info`."
      - name: metric
        data_type: varchar
        description: The metric's name.
      - name: placebo_group
        data_type: varchar
        description: The placebo group, for a finding on a group or an experiment.
      - name: experiment_id
        data_type: varchar
        description: The experiment, for a finding on one.
      - name: variant
        data_type: varchar
        description: That experiment's variant.
      - name: message
        data_type: varchar
        description: The finding in words.
      - name: advice
        data_type: varchar
        description: What to do about it, if anything.
      - name: size
        data_type: double
        description: >-
          For a correction to a metric, how far it moved the launches' total.
          For a verdict on a placebo group, its mean bias in standard errors of that mean.
          For a sample ratio mismatch, the variant's share of the two arms less the share that was meant.
