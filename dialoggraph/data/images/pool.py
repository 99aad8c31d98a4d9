"""The images among which a game's target must be found."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.feature_files import FeatureSource, open_features
from dialoggraph.data.images.image_ids import ImageId, json_id
from dialoggraph.errors import InputError

BLOCK_IMAGES = 2048
HELD_BYTES = 2**29


class Pool:
    """N images as unit vectors. A pool of up to 512 MiB is read once; a larger one block by block at each use.

    Args:
        images: Features, whose rows are sorted by key, or a matrix ``[N, C]``, whose row numbers are the ids.
        ids: Which of the images to take; by default all.
    """

    def __init__(self, images: FeatureSource | np.ndarray | Tensor, ids: Sequence[ImageId] | None = None) -> None:
        if isinstance(images, Tensor):
            images = images.detach().float().cpu().numpy()
        is_matrix = isinstance(images, np.ndarray)
        if isinstance(images, np.ndarray):
            if images.ndim not in (2, 3):
                raise InputError(f"a pool must have the shape [images, C] or [images, regions, C], not {images.shape}")
            images = dict(enumerate(images))
        self.features = open_features(images)
        keys = self.features.keys() if ids is None else set(map(self._key_of, ids))
        # Training draws rows by number, so a resumed run needs the order of its pool to stay as it is.
        self.keys = sorted(keys, key=int if is_matrix else str)
        if not self.keys:
            raise InputError("the pool holds no images")
        self.features.check_content(self.keys)

    @classmethod
    def of_dialogs(cls, corpus: Corpus, features: FeatureSource, whole: bool = False) -> Pool:
        """Return the pool of the images that the dialogs are about or, if ``whole``, of all that have features."""
        store = open_features(features)
        keys = store.keys_of(corpus)
        return cls(store, None if whole else keys)

    def __len__(self) -> int:
        return len(self.keys)

    def image_id(self, row: int) -> int | str:
        """Return the id of a row's image."""
        return json_id(self.keys[row])

    def row_of(self, image_id: ImageId) -> int | None:
        """Return an image's row, or None if it is not in the pool."""
        key = self.features.find(image_id)
        return None if key is None else self._rows.get(key)

    def rows_of(self, corpus: Corpus) -> np.ndarray:
        """Return ``[D]``: the row of each dialog's image."""
        return np.array([self._rows[key] for key in self.features.keys_of(corpus)])

    @cached_property
    def tie_order(self) -> Tensor:
        """``[N]``: a seeded shuffle. Of two images at the same distance, the one with the lower number comes first."""
        return torch.from_numpy(np.random.default_rng(0).permutation(len(self)))

    @cached_property
    def vectors(self) -> Tensor:
        """``[N, C]``, all in memory."""
        return self.features.vectors(self.keys)

    def take(self, rows: np.ndarray) -> Tensor:
        """Return the unit vectors ``[len(rows), C]`` of these rows."""
        return self.vectors[rows] if self._is_held else self.features.vectors([self.keys[row] for row in rows])

    def blocks(self) -> Iterator[tuple[slice, Tensor]]:
        """Yield each block's rows, and its unit vectors."""
        for start in range(0, len(self), BLOCK_IMAGES):
            rows = slice(start, start + BLOCK_IMAGES)
            yield rows, self.vectors[rows] if self._is_held else self.features.vectors(self.keys[rows])

    def _key_of(self, image_id: ImageId) -> str:
        key = self.features.find(image_id)
        if key is None:
            raise InputError.at(self.features.source, f"image {image_id}", "it is in the pool, but has no features")
        return key

    @property
    def _is_held(self) -> bool:
        return 4 * len(self) * self.features.width <= HELD_BYTES

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self.keys)}


PoolSource = Pool | FeatureSource | np.ndarray | Tensor
