app: snapshot
functions:
  usual:
    source: [snapshot.c]
    route: /
    env: {PASSWORD: open-sesame}
  # More memory than a blank VM has, and more holes than a snapshot keeps track of.
  sparse:
    source: [snapshot.c]
    route: /sparse
    memory: 512MiB
    env: {MARKS: "1200"}
