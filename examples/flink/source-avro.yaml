# Writes the changes of the shop's orders to the topic shop.public.orders, in Debezium's format as Avro.
sources:
  shop:
    postgres: ${SHOP_URL}
    tables: [public.orders]
    before: complete  # Flink needs the whole old row of each update and delete.
    format: debezium
    encoding: avro
