version: 2

seeds:
  - name: platform_export
    description: Simulated results of 40 A/B tests and 24 A/A tests.

models:
  - name: experiment_results
    description: The A/B tests, in Tarelift's columns.
    data_tests:
      - tarelift.tarelift__few_rejected_rows:
          arguments: {max_share: 0.05}
      - tarelift.tarelift__backtests_hold
  - name: aa_results
    description: The A/A tests, which are the placebos.
    data_tests:
      - tarelift.tarelift__calibrated:
          arguments: {level: 0.9}
  - name: launch_review
    description: What each launch claimed, and what it likely did.

exposures:
  - name: launch_meeting
    type: analysis
    owner: {name: Experimentation team}
    depends_on:
      - ref('launch_review')
  - name: experiment_dashboard
    type: dashboard
    description: Reads published/tarelift.duckdb.
    owner: {name: Experimentation team}
    depends_on:
      - ref('tarelift', 'tarelift__published')
