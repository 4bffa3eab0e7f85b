app: @NAME@
functions:
  hello:
    source: [hello.c]
    route: /
