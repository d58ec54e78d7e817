"""Prints the orders as they are after the last event that archive_orders.py has stored.

Usage: spark-submit current_orders.py FOLDER
"""

import sys

from pyspark.sql import SparkSession  # type: ignore[import]

CURRENT_ORDERS = """
with first_deliveries as (
  -- A source that was frozen and replaced can write an event again, under the same id.
  select partition, min(offset) as offset, first(op) as op, first(before) as before, first(after) as after
  from events group by partition, id
), with_truncates as (
  -- A truncate clears the rows that came through its partition.
  select *, max(if(op = 't', offset, -1)) over (partition by partition) as truncated_at from first_deliveries
), last_rows as (
  select max_by(after, offset) as latest from with_truncates
  where offset > truncated_at group by coalesce(after.id, before.id)
)
select latest.id, latest.customer_id, latest.total, latest.status from last_rows
where latest is not null order by id
"""

spark = SparkSession.builder.appName("current_orders").getOrCreate()
spark.read.parquet(f"{sys.argv[1]}/events").createTempView("events")
for order in spark.sql(CURRENT_ORDERS).toLocalIterator():
    print(*order)
