"""Features from photos."""

from dialoggraph.vision.images import open_image

__all__ = ["open_image"]
