app: mqtt
export: {in: [in/#, both/#], out: [out/#, both/#], secret: device_key}
functions:
  relay:
    source: [relay.c]
    topics: [in/#]
    route: /
    max_body: 4MiB
    concurrency: 1100 # above one client's events under way, so that HTTP can let them go
    memory: 512MiB
    scale: {max: 1}
    timeout: 10s
