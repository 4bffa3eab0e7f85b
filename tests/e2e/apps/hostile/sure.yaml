app: hostile
functions:
  hostile: {source: [hostile.c], route: /, calls: [peer]}
  peer: {source: [hostile.c], route: /peer}
