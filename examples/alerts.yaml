# Posts to Slack each time a product's stock falls below 10.
sources:
  inventory:
    postgres: ${SHOP_URL}
    tables: [public.products]

sinks:
  low_stock:
    from: inventory.public.products
    becomes: stock < 10
    slack:
      url: ${SLACK_WEBHOOK_URL}
      text: "{{ name }} is down to {{ stock }} (was {{ old.stock }})"
