app: tally
functions:
  front:
    source: [front.c]
    route: /
    calls: [next]
  next:
    source: [next.c]
