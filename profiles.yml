tarelift:
  target: local
  outputs:
    local:
      type: duckdb
      path: "{{ env_var('TARELIFT_DATABASE', 'tarelift.duckdb') }}"
      threads: 2
      config_options:
        autoinstall_known_extensions: false
