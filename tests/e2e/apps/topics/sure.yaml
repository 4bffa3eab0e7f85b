app: topics
functions:
  front: {source: [topics.c], route: /}
  rooms: {source: [topics.c], route: /rooms, topics: [rooms/+/heat, rooms/hall/#]}
  all: {source: [topics.c], route: /all, topics: [rooms/#]}
  large: {source: [topics.c], route: /large, topics: [large], max_body: 64MiB}
  slow: {source: [topics.c], route: /slow, topics: [slow], concurrency: 1}
  fickle: {source: [topics.c], topics: [fickle], store: true, concurrency: 1, scale: {idle: 1ms}}
  keeper: {source: [topics.c], route: /keeper, store: true}
