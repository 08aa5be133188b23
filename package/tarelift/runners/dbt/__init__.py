"""The calls that the dbt Python models make: DuckDB relations in, one table out."""
