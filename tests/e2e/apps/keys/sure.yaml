app: keys
functions:
  clean: {source: [keys.c], route: /}
  immediate: {source: [keys.c, immediate.S], route: /immediate}
  straddling: {source: [keys.c, straddling.S], route: /straddling}
