app: boutique
functions:
  frontend:
    source:
      - frontend/routes.c
      - frontend/visit.c
      - frontend/form.c
      - frontend/html.c
      - frontend/layout.c
      - frontend/assets.c
      - frontend/browse.c
      - frontend/cart.c
      - frontend/order.c
      - common/bill.c
      - common/messages.c
      - common/money.c
      - common/rpc.c
      - common/token.c
    files: [static]
    route: /
    calls: [ad, cart, catalog, checkout, currency, recommendation, shipping]
    max_body: 16KiB
    concurrency: &busy 1024 # the more an instance takes at once, the fewer its wake-ups
    memory: 320MiB # for a stack each
  checkout:
    source: [services/checkout.c, common/bill.c, common/messages.c, common/rpc.c, common/token.c]
    concurrency: *busy
    calls: [cart, catalog, currency, email, payment, shipping]
  cart:
    source: [services/cart.c, common/messages.c]
    concurrency: *busy
    store: true
    env: {CART_TTL_SECONDS: 172800}
  catalog:
    source: [services/catalog.c, services/products.c, common/messages.c]
    concurrency: *busy
  recommendation:
    source: [services/recommendation.c, services/products.c, common/messages.c]
    concurrency: *busy
  currency:
    source: [services/currency.c, common/messages.c, common/money.c]
    concurrency: *busy
  shipping:
    source: [services/shipping.c, common/messages.c, common/token.c]
    concurrency: *busy
  payment:
    source: [services/payment.c, common/messages.c, common/money.c, common/token.c]
  email:
    source: [services/email.c, common/messages.c, common/money.c]
  ad:
    source: [services/ad.c, common/messages.c]
    concurrency: *busy
