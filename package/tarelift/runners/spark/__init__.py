"""The library on a Spark cluster. Only these modules import pyspark."""
