"""Arrow in, Arrow out: the fitted tables that dbt, the library and Spark all share."""
