"""Training and measuring `builtin:guess` and `find`."""
