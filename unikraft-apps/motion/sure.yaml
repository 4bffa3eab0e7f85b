app: motion
export: {in: [sensors/#], out: [lights/#]}
functions:
  sensor:
    source: [sensor.c]
    route: /sensors # for CoAP and HTTP
    topics: [sensors/+/+]
    max_body: 1KiB
  actuator:
    source: [actuator.c]
    route: /lights
    topics: [occupied/+]
    store: true
  sweeper:
    source: [sweeper.c]
    schedule: 5s
    store: true
    env: {QUIET_SECONDS: 60}
    scale: {idle: 1s} # so it has no instance between sweeps
