app: cores
functions:
  sizes:
    source: [sizes.c]
    route: /
    scale: {max: 1}
