app: language-python
functions:
  f: {source: [f.py], files: [note.txt]}
