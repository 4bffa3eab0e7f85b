# The tests make their own manifests for this image.
app: fleet
functions:
  worker: {source: [worker.c], route: /}
