"""Image features by id, whatever holds them."""

from __future__ import annotations

import hashlib
import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.image_ids import ImageId
from dialoggraph.data.images.image_index import ImageIndex
from dialoggraph.errors import InputError

# torch is imported where it is needed, so that a file can be inspected without the wait for it.
if TYPE_CHECKING:
    from torch import Tensor

VALUES_AT_ONCE = 2**20
# Files reach 46 GB, so a check of their content reads evenly spaced images up to these limits.
CHECKED_VALUES = 2**26
CHECKED_IMAGES = 20_000

log = logging.getLogger(__name__)


class ImageTable(NamedTuple):
    """``regions``: ``[images, R, C]``, each of unit length. ``mask``: ``[images, R]``, False for padding."""

    regions: Tensor
    mask: Tensor


class Features(ImageIndex, ABC):
    """A store of images, each as R regions of ``width`` channels. One vector is one region.

    Wherever a method takes keys, it also takes ids as dialogs spell them.

    Attributes:
        width: The number of channels C.
        extractor: The name of the backbone that made the features, if it is known.
        grid_side: S if the images are stored as S x S maps, whose regions run row by row.
    """

    content = "features"
    width: int
    extractor: str | None = None
    grid_side: int | None = None

    @abstractmethod
    def _regions(self, key: ImageId) -> np.ndarray:
        """``[R, C]`` as stored, less any rows known to be padding."""

    def boxes(self, key: ImageId) -> np.ndarray | None:
        """Return ``[R, 4]``: each region's left, top, right and bottom as fractions of the photo, if that is known."""
        return None

    def read(self, keys: Sequence[ImageId]) -> ImageTable:
        """Return these images' regions, scaled to unit length. A region of zeros counts as padding."""
        import torch

        regions, mask = self.unit_regions(keys)
        return ImageTable(torch.from_numpy(regions), torch.from_numpy(mask))

    def unit_regions(self, keys: Sequence[ImageId]) -> tuple[np.ndarray, np.ndarray]:
        """Return what `read` does, as NumPy arrays."""
        stored = [self._regions(key) for key in keys]
        regions = np.zeros((len(stored), max([1, *map(len, stored)]), self.width), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for row, image in enumerate(stored):
                regions[row, : len(image)] = image
            lengths = np.sqrt(np.vecdot(regions, regions))
        for row in np.nonzero(~np.isfinite(lengths))[0][:1].tolist():
            raise InputError.at(self.source, f"image {keys[row]}", "its features hold NaN or infinite values")
        regions /= np.maximum(lengths, 1e-30)[..., None]
        return regions, lengths > 0

    def vectors(self, keys: Sequence[ImageId]) -> Tensor:
        """Return ``[images, C]``: the mean of each image's unit regions, at unit length."""
        import torch
        import torch.nn.functional as F

        vectors = torch.empty(len(keys), self.width)
        count = max(1, VALUES_AT_ONCE // self._values_of(keys[0]))
        for start in range(0, len(keys), count):
            vectors[start : start + count] = F.normalize(self.read(keys[start : start + count]).regions.sum(dim=1))
        return vectors

    def check_covers(self, corpus: Corpus) -> None:
        """Raise an `InputError` unless every dialog's image is here, and then `check_content`."""
        self.check_content(self.keys_of(corpus))

    def check_content(self, keys: Iterable[str]) -> None:
        """Log how many of these images have only zeros, and raise an `InputError` if all of them do."""
        distinct = sorted(set(keys))
        if not distinct or self._checked.issuperset(distinct):
            return
        sample = self._sample(distinct)
        empty = [key for key in sample if not self._regions(key).any()]
        # One empty image is no fault of a file, since a detector may have found nothing in it.
        others = distinct if len(distinct) > 1 else self.keys()
        if len(empty) == len(sample) and not any(self._regions(key).any() for key in others):
            raise InputError.at(self.source, None, f"the features of all {len(distinct):,} images are only zeros")
        if empty:
            among = f"{len(sample):,} images" + (f" sampled from {len(distinct):,}" if sample != distinct else "")
            log.warning("%s: %d of %s have only zero features, such as %s", self.source, len(empty), among, empty[0])
        self._checked.update(distinct)

    def digest(self, keys: Iterable[ImageId]) -> str:
        """Return a SHA-256 of these images' features, whatever their order, file or layout.

        Beyond 20,000 images or 256 MiB it covers evenly spaced images, so that it takes a few seconds at most.
        """
        digest = hashlib.sha256()
        for key in self._sample(sorted(set(map(self.key_of, keys)))):
            regions = self._regions(key)
            digest.update(str(regions.shape).encode())
            with np.errstate(over="ignore"):
                digest.update(regions.astype("<f4").tobytes())
        return digest.hexdigest()

    @cached_property
    def _checked(self) -> set[str]:
        return set()

    def _values_of(self, key: ImageId) -> int:
        return max(self._regions(key).size, self.width)

    def _sample(self, keys: list[str]) -> list[str]:
        if not keys:
            return keys
        count = min(CHECKED_IMAGES, max(1, CHECKED_VALUES // self._values_of(keys[0])))
        return keys[:: math.ceil(len(keys) / count)]


class FeatureArrays(Features):
    """Features in memory.

    Args:
        images: For each image id a vector ``[C]`` or regions ``[R, C]``.
        extractor: The name of the backbone that made them.
    """

    def __init__(self, images: Mapping[ImageId, ArrayLike | Tensor], extractor: str | None = None) -> None:
        super().__init__(images, "the features")
        self.extractor = extractor
        self._images = [self._as_regions(name, image) for name, image in images.items()]
        widths = {image.shape[1] for image in self._images}
        if len(widths) != 1:
            raise InputError.at(self.source, None, f"all images need one width, and they have {sorted(widths)}")
        (self.width,) = widths

    def _as_regions(self, name: ImageId, image: ArrayLike | Tensor) -> np.ndarray:
        from torch import Tensor

        try:
            array = image.detach().float().cpu().numpy() if isinstance(image, Tensor) else np.asarray(image)
        except ValueError:
            raise InputError.at(self.source, f"image {name}", "its regions differ in width") from None
        if array.ndim not in (1, 2) or not array.shape[-1] or array.dtype.kind not in "fiu":
            cause = f"expected numbers of shape [C] or [regions, C], not {array.dtype} of shape {array.shape}"
            raise InputError.at(self.source, f"image {name}", cause)
        return np.atleast_2d(array)

    def _regions(self, key: ImageId) -> np.ndarray:
        return self._images[self._row(key)]
