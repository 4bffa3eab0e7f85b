app: @NAME@
functions:
  hello:
    source: [Cargo.toml]
    route: /
