# Tells three services about the orders that concern each of them.
sources:
  sales:
    postgres: ${SHOP_URL}
    tables: [public.orders, public.order_items]

sinks:
  payment:
    # Each new order in one message, with its items and its customer's address.
    from: [sales.public.orders, sales.public.order_items]
    per: transaction
    ops: [insert]
    where: event.table = 'orders'
    lookups:
      customer: select name, address from customers where id = {{ customer_id }}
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
