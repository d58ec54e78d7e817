# Keeps the shop's products in Redis or Valkey, in each of three ways.
sources:
  shop:
    postgres: ${SHOP_URL}
    tables: [public.products]

sinks:
  # Each row as JSON, for the application to read.
  cache:
    from: shop.public.products
    redis:
      url: ${REDIS_URL}
      key: "product:{{ id }}"

  # The application caches each product's page itself. A change deletes it.
  pages:
    from: shop.public.products
    redis:
      url: ${REDIS_URL}
      mode: invalidate
      key: "page:product:{{ id }}"

  # Each change as an entry of a stream.
  feed:
    from: shop.public.products
    redis:
      url: ${REDIS_URL}
      mode: stream
      key: changes:products
      max_length: 100000
