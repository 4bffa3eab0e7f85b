app: @NAME@
functions:
  hello:
    source: [hello.py]
    route: /
