app: faults
functions:
  faults: {source: [faults.c], route: /, timeout: 1s}
  patient: {source: [faults.c], route: /patient}
  stillborn: {source: [faults.c], route: /stillborn, env: {INIT_RESULT: "7"}}
