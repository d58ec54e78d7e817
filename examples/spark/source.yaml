# Writes the changes of the shop's orders to the topic shop.public.orders, in Waltide's own format.
sources:
  shop:
    postgres: ${SHOP_URL}
    tables: [public.orders]
