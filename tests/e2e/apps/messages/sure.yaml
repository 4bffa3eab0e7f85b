app: messages
functions:
  front:
    source: [messages.c]
    route: /
    calls: [back]
  back:
    source: [messages.c]
