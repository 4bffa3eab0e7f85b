app: logs
functions:
  logs: {source: [logs.c], route: /}
  logs-too: {source: [logs.c], route: /too}
  stillborn: {source: [logs.c], route: /stillborn, env: {CRASH_AT_INIT: "1"}}
