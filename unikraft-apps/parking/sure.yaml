app: parking
export: {in: [cameras/#], out: [charges/#]}
functions:
  detect:
    source: [detect.c, reader.c]
    libs: [png]
    files: [font.txt]
    route: /cameras
    topics: [cameras/+/+]
    max_body: 64KiB
    concurrency: &burst 256 # a whole burst, so that its writes to the store share one sync
  search:
    source: [search.c]
    topics: [plates/read]
    store: true
    concurrency: *burst
  index:
    source: [index.c]
    topics: [plates/new]
    concurrency: *burst
  persist:
    source: [persist.c]
    topics: [plates/indexed]
    store: true
    concurrency: *burst
  charge:
    source: [charge.c]
    route: /bills
    topics: [plates/known]
    store: true
    concurrency: *burst
