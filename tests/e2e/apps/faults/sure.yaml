app: faults
functions:
  faults: {source: [faults.c], route: /, timeout: 1s}
  patient: {source: [faults.c], route: /patient}
  stillborn: {source: [faults.c], route: /stillborn, env: {INIT_RESULT: "7"}}
  drowsy: {source: [faults.c], route: /drowsy, env: {INIT_MS: "1500"}}
  comatose: {source: [faults.c], route: /comatose, env: {INIT_MS: "99000"}, timeout: 1s}
