app: interpreter
functions:
  site:
    source: [site/app.py]
    files: [site/templates]
    route: /
    calls: [plain]
    scale: {max: 1}
  plain:
    source: [plain/probes.py]
    route: /plain
    calls: [plain]
    scale: {max: 1}
