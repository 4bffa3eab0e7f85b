"""A package of the app that `source` does not list."""
