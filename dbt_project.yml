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
    intermediate:
      +pre_hook:
        - &explain_retry "{{ tarelift.tarelift__explain_retry() }}"
        - &set_rows_aside {sql: "{{ tarelift.tarelift__set_rows_aside() }}", transaction: false}
      +post_hook:
        - &put_rows_back "{{ tarelift.tarelift__put_rows_back() }}"
        - &note_build "{{ tarelift.tarelift__note_build() }}"
    tarelift__input_rows:
      +pre_hook: [*explain_retry, *set_rows_aside]
      +post_hook:
        - *put_rows_back
        - *note_build
        - "{{ tarelift.tarelift__notice_restored_history() }}"
        - "{{ tarelift.tarelift__limit_memory(this) }}"
    tarelift__fits:
      +pre_hook:
        - *explain_retry
        - "{{ tarelift.tarelift__check_placebos_remain() }}"
        - "{{ tarelift.tarelift__limit_memory(ref('tarelift', 'tarelift__int_matched'), 0.5) }}"
      +post_hook:
        - *note_build
        - "{{ tarelift.tarelift__limit_memory(ref('tarelift', 'tarelift__int_matched')) }}"
    history: &public
      +schema: null
      +contract: {enforced: true}
      +persist_docs: {relation: true, columns: true}
      +post_hook: *note_build
    marts:
      <<: *public
      +pre_hook: *set_rows_aside
      +post_hook: [*put_rows_back, *note_build]
    tarelift__published:
      +pre_hook: >-
        {{ tarelift.tarelift__require_one_run()
        if var('tarelift_publish_dir', none) or var('tarelift_write_to', none) else '' }}
