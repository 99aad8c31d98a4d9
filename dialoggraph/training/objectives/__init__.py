"""The losses of the built-in families."""
