"""Prints the partition, offset and id of each event that examples/spark/archive_orders.py has stored in a folder."""

import importlib
import sys

spark = importlib.import_module("pyspark.sql").SparkSession.builder.getOrCreate()
events = spark.read.parquet(f"{sys.argv[1]}/events").select("partition", "offset", "id")
for event in sorted(events.collect()):
    print(*event)
