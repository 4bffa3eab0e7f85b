# Each replies with a copy of its request's body, made as its language would.
app: languages
functions:
  c: {source: [copy.c], route: /c, max_body: 256MiB, memory: 1GiB}
  cpp: {source: [copy.cpp], route: /cpp, max_body: 256MiB, memory: 1GiB}
  rust: {source: [Cargo.toml], route: /rust, max_body: 256MiB, memory: 1GiB}
  python: {source: [copying.py], route: /python, max_body: 256MiB, memory: 1GiB}
  wsgi: {source: [copying.py], entry: application, route: /wsgi, max_body: 256MiB, memory: 1GiB}
