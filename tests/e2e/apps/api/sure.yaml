app: api
functions:
  api:
    source: [api.c]
    route: /
    env: {COLOUR: "grün = 1", EMPTY: ""}
  small:
    source: [api.c]
    route: /small
    memory: 16MiB
