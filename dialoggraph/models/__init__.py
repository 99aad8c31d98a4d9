"""Compositions of the layers, their settings, and the model folder."""
