app: devices
functions:
  device: {source: [device.c], route: /}
