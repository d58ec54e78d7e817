# Writes the changes of the shop's orders to the topic shop.public.orders, in Debezium's format as JSON.
sources:
  shop:
    postgres: ${SHOP_URL}
    tables: [public.orders]
    before: complete  # Flink needs the whole old row of each update and delete.
    format: debezium
    debezium:
      decimal.handling.mode: string  # Flink's JSON format cannot read the default, which is base64.
