"""Files and data frames, to and from DuckDB."""
