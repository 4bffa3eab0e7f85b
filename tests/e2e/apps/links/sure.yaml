app: links
functions:
  front: {source: [links.c], route: /, calls: [back], max_body: 256MiB, scale: {max: 1}}
  back: {source: [links.c], route: /back, calls: [front], max_body: 256MiB, scale: {max: 2}}
  hasty: {source: [links.c], route: /hasty, timeout: 300ms}
  single: {source: [links.c], route: /single, concurrency: 1, scale: {max: 1}}
  rare: {source: [links.c], route: /rare, rate: 1/m}
  reader: {source: [links.c], route: /reader, topics: [news], scale: {max: 1}}
