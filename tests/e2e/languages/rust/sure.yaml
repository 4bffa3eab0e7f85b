app: language-rust
functions:
  f: {source: [Cargo.toml], files: [note.txt]}
