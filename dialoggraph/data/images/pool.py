"""The images among which a game's target must be found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.feature_files import FeatureSource, open_features
from dialoggraph.data.images.image_ids import ImageId, image_key, json_id
from dialoggraph.errors import InputError

BLOCK_IMAGES = 2048
HELD_BYTES = 2**29


class Pool:
    """N images as unit vectors. A pool of up to 512 MiB is read once; a larger one block by block at each use.

    Args:
        images: features, or a matrix ``[N, C]`` whose row numbers are the ids.
        ids: which of the images to take; by default all.
    """

    def __init__(self, images: FeatureSource | np.ndarray | Tensor, ids: Sequence[ImageId] | None = None) -> None:
        if isinstance(images, Tensor):
            images = images.detach().float().cpu().numpy()
        if isinstance(images, np.ndarray):
            if images.ndim not in (2, 3):
                raise InputError(f"a pool must have the shape [images, C] or [images, regions, C], not {images.shape}")
            images = dict(enumerate(images))
        self.features = open_features(images)
        known = self.features.keys()
        self.keys = sorted(known if ids is None else set(map(image_key, ids)))
        for key in self.keys:
            if key not in known:
                raise InputError.at(self.features.source, f"image {key}", "it is in the pool, but has no features")
        if not self.keys:
            raise InputError("the pool holds no images")

    @classmethod
    def of_dialogs(cls, corpus: Corpus, features: FeatureSource, whole: bool = False) -> Pool:
        """The images that the dialogs are about or, if ``whole``, all that have features."""
        store = open_features(features)
        store.check_covers(corpus)
        return cls(store, None if whole else list(corpus.image_keys))

    def __len__(self) -> int:
        return len(self.keys)

    def image_id(self, row: int) -> int | str:
        return json_id(self.keys[row])

    def row_of(self, image_id: ImageId) -> int | None:
        return self._rows.get(image_key(image_id))

    def rows_of(self, corpus: Corpus) -> np.ndarray:
        """``[D]``: each dialog's image."""
        return np.array([self._rows[key] for key in corpus.image_keys])

    @cached_property
    def tie_order(self) -> Tensor:
        """``[N]``: a seeded shuffle. Of two images at the same distance, the one with the lower number comes first."""
        return torch.from_numpy(np.random.default_rng(0).permutation(len(self)))

    @cached_property
    def vectors(self) -> Tensor:
        """``[N, C]``, all in memory."""
        return self.features.vectors(self.keys)

    def take(self, rows: np.ndarray) -> Tensor:
        return self.vectors[rows] if self._is_held else self.features.vectors([self.keys[row] for row in rows])

    def blocks(self) -> Iterator[tuple[slice, Tensor]]:
        for start in range(0, len(self), BLOCK_IMAGES):
            rows = slice(start, start + BLOCK_IMAGES)
            yield rows, self.vectors[rows] if self._is_held else self.features.vectors(self.keys[rows])

    @property
    def _is_held(self) -> bool:
        return 4 * len(self) * self.features.width <= HELD_BYTES

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self.keys)}


PoolSource = Pool | FeatureSource | np.ndarray | Tensor
