app: raw
functions:
  raw: {source: [raw.c], route: /}
