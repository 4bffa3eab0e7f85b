app: chain
export: {in: [in], out: [out]}
functions:
  first:
    source: [stage.c]
    topics: [in]
    env: {NEXT: second}
    concurrency: &busy 1024
    memory: &stacks 320MiB
  second: {source: [stage.c], topics: [second], env: {NEXT: third}, concurrency: *busy, memory: *stacks}
  third: {source: [stage.c], topics: [third], env: {NEXT: out}, concurrency: *busy, memory: *stacks}
