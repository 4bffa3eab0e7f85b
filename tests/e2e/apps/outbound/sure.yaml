# The tests add `url:` functions, once their servers have ports.
app: outbound
functions:
  front:
    source: [front.c]
    route: /
