app: hello
functions:
  hello:
    source: [hello.c]
    route: /
