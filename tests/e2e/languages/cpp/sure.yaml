app: language-cpp
functions:
  f: {source: [f.cpp, twice.c], files: [note.txt]}
