"""Appends each event of the shop's orders to a folder of Parquet files, once.

Usage: spark-submit archive_orders.py BROKERS FOLDER
"""

import sys

from pyspark.sql import SparkSession  # type: ignore[import]

# A numeric is a string in an event, so that it keeps every digit.
ORDER = "struct<id: bigint, customer_id: int, total: string, status: string, placed_at: timestamp>"
EVENT = f"id string, op string, before {ORDER}, after {ORDER}"

brokers, folder = sys.argv[1:]
spark = SparkSession.builder.appName("archive_orders").getOrCreate()
records = (
    spark.readStream.format("kafka")
    .option("kafka.bootstrap.servers", brokers)
    .option("subscribe", "shop.public.orders")
    .option("startingOffsets", "earliest")
    # Spark waits this long for the offsets of a broker that has died, and then asks again. The default is a minute.
    .option("kafka.default.api.timeout.ms", 15_000)
    .option("kafka.request.timeout.ms", 15_000)
    .load()
)
# Without FAILFAST, an event that does not fit the schema would become a row of nulls.
events = records.selectExpr(
    "partition", "offset", f"from_json(cast(value as string), '{EVENT}', map('mode', 'FAILFAST')) as event"
).select("partition", "offset", "event.*")
(
    events.writeStream.format("parquet")
    .option("checkpointLocation", f"{folder}/checkpoint")
    .trigger(processingTime="2 seconds")
    .start(f"{folder}/events")
    .awaitTermination()
)
