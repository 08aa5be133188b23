shop:
  target: nightly
  outputs:
    nightly:
      type: duckdb
      path: shop.duckdb
      schema: analytics
      threads: 4
      config_options:
        memory_limit: 2GB
