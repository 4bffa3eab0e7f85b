app: store
functions:
  keeper:
    source: [keeper.c]
    route: /
    store: true
