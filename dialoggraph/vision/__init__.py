"""Features from photos."""

from typing import TYPE_CHECKING

from dialoggraph.lazy import exports
from dialoggraph.vision.images import open_image

if TYPE_CHECKING:
    from dialoggraph.vision.extraction import extract
    from dialoggraph.vision.extractor import Extractor, load_extractor

__all__ = ["Extractor", "extract", "load_extractor", "open_image"]
__getattr__ = exports(__name__, {"Extractor": "extractor", "extract": "extraction", "load_extractor": "extractor"})
