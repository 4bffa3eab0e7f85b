app: streams
functions:
  front: {source: [streams.c], route: /, calls: [back, hasty, single, tiny, far/back]}
  back: {source: [streams.c], route: /back, scale: {max: 1}}
  hasty: {source: [streams.c], route: /hasty, timeout: 1s}
  single: {source: [streams.c], route: /single, concurrency: 1}
  tiny: {source: [streams.c], max_body: 1KiB}
  unlisted: {source: [streams.c]}
