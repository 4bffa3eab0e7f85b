app: calls
functions:
  driver:
    source: [driver.c]
    route: /
    calls: [echo, reader]
    concurrency: 256
    memory: 256MiB
    max_body: 64MiB
    timeout: 20s
  echo:
    source: [echo.c]
    concurrency: 256
    memory: 256MiB
    max_body: 64MiB
  reader:
    source: [reader.c]
