"""The steps of `train` and `fit`."""
