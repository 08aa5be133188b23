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
    marts:
      +schema: null
      +contract: {enforced: true}
