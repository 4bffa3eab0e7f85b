app: logs
functions:
  logs: {source: [logs.c], route: /}
  logs-too: {source: [logs.c], route: /too}
