name: tarelift
version: "0.1.0"
profile: tarelift
require-dbt-version: [">=1.11.0", "<2.0.0"]

model-paths: [models, python_models]
test-paths: [data_tests]
clean-targets: [target, dbt_packages]

flags:
  send_anonymous_usage_stats: false

models:
  tarelift:
    +materialized: table
    +schema: tarelift_work
    intermediate: &survives_empty_runs
      +pre_hook: {sql: "{{ tarelift.tarelift__set_rows_aside() }}", transaction: false}
      +post_hook: "{{ tarelift.tarelift__put_rows_back() }}"
    tarelift__input_rows:
      <<: *survives_empty_runs
      +post_hook: ["{{ tarelift.tarelift__put_rows_back() }}", "{{ tarelift.tarelift__limit_memory(this) }}"]
    history: &public
      +schema: null
      +contract: {enforced: true}
      +persist_docs: {relation: true, columns: true}
    marts:
      <<: [*public, *survives_empty_runs]
