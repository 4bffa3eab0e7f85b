app: http
functions:
  echo:
    source: [echo.c]
    route: /echo
  small:
    source: [echo.c]
    route: /small
    max_body: 1KiB
  show:
    source: [show.c]
    route: /show
    env: {NAME: show}
  deep:
    source: [show.c]
    route: /show/deep
    env: {NAME: deep}
  reply:
    source: [reply.c]
    route: /reply
  fault:
    source: [fault.c]
    route: /fault
    timeout: 2s
