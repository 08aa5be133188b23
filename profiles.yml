tarelift:
  # DuckDB names a database after its file. A name that is reserved, or that dbt would misread, gets an alias.
  target: >-
    {%- set path = env_var('TARELIFT_DATABASE', 'tarelift.duckdb') -%}
    {%- set plain = '(?i):memory:|([^#?]*[/\\\\])?(?!(main(_tarelift_work)?|temp|system|information_schema|pg_catalog)(\\.|$))[\\w -]+(\\.\\w+)?' -%}
    {{ 'local' if modules.re.fullmatch(plain, path) else 'aliased' }}
  outputs:
    local: &local
      type: duckdb
      path: "{{ env_var('TARELIFT_DATABASE', 'tarelift.duckdb') }}"
      threads: 2
      config_options:
        autoinstall_known_extensions: false
    aliased:
      <<: *local
      path: ":memory:"
      database: tarelift
      attach: [{alias: tarelift, path: "{{ env_var('TARELIFT_DATABASE', 'tarelift.duckdb') }}"}]
      settings:
        search_path: tarelift.main
