"""Image features by id, whatever holds them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.image_ids import ImageId, image_key
from dialoggraph.errors import InputError

VALUES_AT_ONCE = 2**20


class ImageTable(NamedTuple):
    """``regions``: ``[images, R, C]``, each of unit length. ``mask``: ``[images, R]``, False for padding."""

    regions: Tensor
    mask: Tensor


class Features(ABC):
    """A store of images, each as R regions of ``width`` channels. One vector is one region.

    ``grid_side`` is S if the images are stored as S x S maps, whose regions run row by row.
    """

    source: str
    width: int
    extractor: str | None = None
    grid_side: int | None = None

    @abstractmethod
    def keys(self) -> Collection[str]: ...

    @abstractmethod
    def _regions(self, key: str) -> np.ndarray:
        """``[R, C]`` as stored, less any rows known to be padding."""

    def boxes(self, key: str) -> np.ndarray | None:
        """``[R, 4]``: each region's left, top, right and bottom as fractions of the photo, if that is known."""
        return None

    def read(self, keys: Sequence[str]) -> ImageTable:
        stored = [self._regions(key) for key in keys]
        regions = np.zeros((len(stored), max([1, *map(len, stored)]), self.width), np.float32)
        with np.errstate(over="ignore"):
            for row, image in zip(regions, stored, strict=True):
                row[: len(image)] = image
        values = torch.from_numpy(regions)
        lengths = torch.linalg.vector_norm(values, dim=2, keepdim=True)
        for row in (~lengths.isfinite()).nonzero()[:1, 0].tolist():
            raise InputError.at(self.source, f"image {keys[row]}", "its features hold NaN or infinite values")
        return ImageTable(values.div_(lengths.clamp_min(1e-30)), lengths[..., 0] > 0)

    def vectors(self, keys: Sequence[str]) -> Tensor:
        """``[images, C]``: the mean of each image's unit regions, at unit length."""
        vectors = torch.empty(len(keys), self.width)
        count = max(1, VALUES_AT_ONCE // max(self._regions(keys[0]).size, self.width))
        for start in range(0, len(keys), count):
            vectors[start : start + count] = F.normalize(self.read(keys[start : start + count]).regions.sum(dim=1))
        return vectors

    def check_covers(self, corpus: Corpus) -> None:
        known = self.keys()
        missing = list(dict.fromkeys(key for key in corpus.image_keys if key not in known))
        if missing:
            cause = f"no features for {len(missing)} of the images in {corpus.source}"
            raise InputError.at(self.source, f"image {', '.join(missing[:5])}", cause)


def rows_by_key(ids: Iterable[ImageId], source: str) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, image_id in enumerate(ids):
        key = image_key(image_id)
        if rows.setdefault(key, row) != row:
            raise InputError.at(source, f"image {key}", f"it is doubled, in rows {rows[key]} and {row}")
    return rows


class FeatureArrays(Features):
    """Features in memory: for each image id a vector ``[C]`` or regions ``[R, C]``."""

    def __init__(self, images: Mapping[ImageId, ArrayLike | Tensor], extractor: str | None = None) -> None:
        self.source, self.extractor = "the features", extractor
        self._rows = rows_by_key(images, self.source)
        self._images = [self._checked(name, image) for name, image in images.items()]
        widths = {image.shape[1] for image in self._images}
        if len(widths) != 1:
            raise InputError.at(self.source, None, f"all images need one width, and they have {sorted(widths)}")
        (self.width,) = widths

    def _checked(self, name: ImageId, image: ArrayLike | Tensor) -> np.ndarray:
        try:
            array = image.detach().float().cpu().numpy() if isinstance(image, Tensor) else np.asarray(image)
        except ValueError:
            raise InputError.at(self.source, f"image {name}", "its regions differ in width") from None
        if array.ndim not in (1, 2) or not array.shape[-1] or array.dtype.kind not in "fiu":
            cause = f"expected numbers of shape [C] or [regions, C], not {array.dtype} of shape {array.shape}"
            raise InputError.at(self.source, f"image {name}", cause)
        return np.atleast_2d(array)

    def keys(self) -> Collection[str]:
        return self._rows

    def _regions(self, key: str) -> np.ndarray:
        return self._images[self._rows[key]]
