# The tests make their own apps of this one image.
app: sidecar
functions:
  probe:
    source: [probe.c]
