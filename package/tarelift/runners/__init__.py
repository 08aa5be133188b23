"""What runs the pipeline: dbt, Spark and the command line."""
