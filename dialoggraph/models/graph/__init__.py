"""The models that read each round as a graph."""
