# Keeps a second PostgreSQL database equal to the shop.
sources:
  shop:
    postgres: ${SHOP_URL}
    tables: [public.*]
    before: keys  # A replica needs only the key of a changed row, and not all that the row was before.

sinks:
  replica:
    from: shop
    postgres: ${REPLICA_URL}
