app: language-c
functions:
  f: {source: [f.c], files: [note.txt]}
