# Tells three services about the orders that concern each of them.
sources:
  sales:
    postgres: ${SHOP_URL}
    tables: [public.orders]

sinks:
  payment:
    from: sales.public.orders
    ops: [insert]
    webhook:
      url: ${PAYMENT_URL}
      secret: ${PAYMENT_SECRET}
  shipping:
    from: sales.public.orders
    becomes: status = 'paid'
    webhook: ${SHIPPING_URL}
  notify:
    from: sales.public.orders
    where: changed(status)
    webhook: ${NOTIFY_URL}
