app: @NAME@
functions:
  hello:
    source: [hello.cpp]
    route: /
