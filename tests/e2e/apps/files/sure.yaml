# test_files.py adds the files.
app: files
functions:
  files:
    source: [files.c]
    files: [static, ./data//one.txt, static/sub]
    route: /
    memory: 4MiB
  libs:
    source: [libs.c]
    libs: [jansson, sqlite3, png] # png brings z
    files: [data/shop.db]
    route: /libs
