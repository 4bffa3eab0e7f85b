# Counts words, with one step in each language:
#   curl --data 'the cat and The hat' localhost:8080
app: polyglot
functions:
  front:
    source: [front.c]
    route: /
    calls: [split]
  split:
    source: [split.cpp]
    calls: [count]
  count:
    source: [Cargo.toml]
    calls: [report]
  report:
    source: [report.py]
