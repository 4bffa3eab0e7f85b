app: calls
functions:
  front:
    source: [calls.c]
    route: /
    calls: [back, tiny, single, hasty, front,
            far/back, far/single, far/hasty, far/tiny, far/shy, far/front, gone/back]
    accepts: [far/front]
    env: {ACROSS: far/front}
    concurrency: 512
    max_body: 256MiB
  impatient:
    source: [calls.c]
    route: /impatient
    calls: [back]
    timeout: 1s
  back:
    source: [calls.c]
    route: /back
    scale: {max: 1} # its statistics are one instance's
    max_body: 256MiB
  tiny: {source: [calls.c], max_body: 1KiB}
  single: {source: [calls.c], route: /single, concurrency: 1, scale: {max: 1}}
  hasty: {source: [calls.c], timeout: 500ms}
  unlisted: {source: [calls.c]}
