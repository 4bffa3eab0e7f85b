app: federated
functions:
  top:
    source: [top.c, mean.c]
    route: /rounds
    calls: [dispatcher]
    max_body: &model 256MiB
    timeout: &round 10m
    scale: &one {max: 1}
  dispatcher:
    source: [dispatcher.c]
    route: /updates
    calls: [leaf1, leaf2, leaf3, leaf4]
    max_body: *model
    timeout: *round
    scale: *one
  # A name each gives a leaf a VM of its own, which stays warm for the next round.
  leaf1: &leaf
    source: [leaf.c, mean.c]
    calls: [top]
    max_body: *model
    timeout: *round
    scale: *one
  leaf2: *leaf
  leaf3: *leaf
  leaf4: *leaf
