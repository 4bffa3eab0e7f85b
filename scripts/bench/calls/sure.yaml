app: calls
functions:
  driver:
    source: [driver.c]
    scale: {max: 1}
    route: /
    calls: [echo, reader]
    concurrency: 256
    memory: 256MiB
    max_body: 64MiB
    timeout: 20s
  echo:
    source: [echo.c]
    scale: {max: 1}
    concurrency: 256
    memory: 256MiB
    max_body: 64MiB
  reader:
    source: [reader.c]
    scale: {max: 1}
