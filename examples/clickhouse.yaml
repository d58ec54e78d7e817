# Keeps the shop's tables in ClickHouse, for analytics.
sources:
  shop:
    postgres: ${SHOP_URL}
    tables: [public.*]

sinks:
  analytics:
    from: shop
    clickhouse:
      url: ${CLICKHOUSE_URL}
      order_by: {orders: [customer_id]}
      partition_by: {orders: month(placed_at)}
