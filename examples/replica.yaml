# Keeps a second PostgreSQL database equal to the shop.
sources:
  shop:
    postgres: ${SHOP_URL}
    tables: [public.*]
    before: keys

sinks:
  replica:
    from: shop
    postgres: ${REPLICA_URL}
