app: chain
functions:
  front:
    source: [front.c]
    route: /
    calls: [shout]
    env: {GREETING: hello}
  shout:
    source: [shout.c]
