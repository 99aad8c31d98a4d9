"""Features from photos."""

from typing import TYPE_CHECKING

from dialoggraph.data.images.decoding import open_image
from dialoggraph.lazy import exports

if TYPE_CHECKING:
    from dialoggraph.vision.extraction import extract
    from dialoggraph.vision.extractor import Extractor, load_extractor

__all__ = ["Extractor", "extract", "load_extractor", "open_image"]
__getattr__ = exports(__name__, {"Extractor": "extractor", "extract": "extraction", "load_extractor": "extractor"})
