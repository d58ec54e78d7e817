# Keeps the shop's products searchable. For Elasticsearch, write `elasticsearch` in place of `opensearch`.
sources:
  shop:
    postgres: ${SHOP_URL}
    tables: [public.products]

sinks:
  search:
    from: shop
    where: stock > 0
    opensearch:
      url: ${SEARCH_URL}
      mapping:
        products:
          properties:
            name: {type: text, analyzer: simple}  # The other columns get generated fields.
