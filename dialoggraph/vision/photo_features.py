"""Features that are computed from photos when they are needed, and cached by the photos' content."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from dialoggraph import hub
from dialoggraph.atomic import replacing
from dialoggraph.data.cache import cache_folder
from dialoggraph.data.images.features import Features
from dialoggraph.data.images.image_ids import ImageId
from dialoggraph.data.images.photos import Photos, PhotoSource, open_photos
from dialoggraph.vision.extractor import Extractor, load_extractor
from dialoggraph.vision.names import BackboneName

PHOTOS_AT_ONCE = 16

log = logging.getLogger(__name__)


def photo_features(images: PhotoSource, extractor: str, device: str = "auto", *, download: bool = False) -> Features:
    """Return the features that `extract` would write for these photos, without computing any yet.

    ``check_covers(corpus)`` computes those of a corpus, so call it before loader workers start.

    Args:
        images: A folder, a mapping from id to path or PIL image, or `Photos`.
        extractor: A backbone's name, as for `load_extractor`.
        device: Where the backbone runs, always in fp32.
        download: Whether any backbone may be downloaded. Leave it False for a name that comes from a model folder.
    """
    return PhotoFeatures(open_photos(images), BackboneName.parse(extractor), device, download)


class PhotoFeatures(Features):
    """Made by `photo_features`. Each photo's features are one file in the cache, so processes need no lock."""

    content = "photo"

    def __init__(self, photos: Photos, name: BackboneName, device: str, download: bool) -> None:
        super().__init__(photos.keys(), photos.source)
        self.photos = photos
        self.extractor = str(name)
        self._device = device
        self._download = download
        self._digests: dict[str, str] = {}
        self._unsaved: dict[str, np.ndarray] = {}
        weights = "" if name.library == "torchvision" else hub.reference(name.model, download=name.may_fetch(download))
        self._recipe = hashlib.sha256(f"{name} {weights}".encode()).hexdigest()
        self._folder = cache_folder() / "features" / self._recipe
        self.width = self._find_width()

    def unit_regions(self, keys: Sequence[ImageId]) -> tuple[np.ndarray, np.ndarray]:
        """As `Features.unit_regions`. Missing features are computed in batches."""
        self._compute(keys)
        return super().unit_regions(keys)

    def check_content(self, keys: Iterable[str]) -> None:
        """Compute the features that the cache lacks for these photos."""
        self._compute(keys)

    def digest(self, keys: Iterable[ImageId]) -> str:
        """Return a SHA-256 of the backbone and the photos. Features would differ in their last bits between devices."""
        photos = map(self._digest, sorted(set(map(self.key_of, keys))))
        return hashlib.sha256(" ".join([self._recipe, *photos]).encode()).hexdigest()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_loaded"}

    @cached_property
    def _loaded(self) -> Extractor:
        return load_extractor(str(self.extractor), self._device, download=self._download)

    def _find_width(self) -> int:
        with suppress(StopIteration, OSError, ValueError, EOFError):
            return np.load(next(self._folder.glob("[0-9a-f]*.npy"))).shape[-1]
        return self._loaded([Image.new("RGB", (32, 32))]).shape[-1]

    def _digest(self, image_id: ImageId) -> str:
        key = self.key_of(image_id)
        if key not in self._digests:
            self._digests[key] = self.photos.digest(key)
        return self._digests[key]

    def _regions(self, key: ImageId) -> np.ndarray:
        digest = self._digest(key)
        if digest in self._unsaved:
            return self._unsaved[digest]
        with suppress(OSError, ValueError, EOFError):  # absent or damaged
            return np.load(self._folder / f"{digest}.npy")
        return self._encode([key])[0]

    def _compute(self, keys: Iterable[ImageId]) -> None:
        by_content = {self._digest(key): key for key in keys}
        missing = [
            key
            for digest, key in by_content.items()
            if digest not in self._unsaved and not (self._folder / f"{digest}.npy").exists()
        ]
        if not missing:
            return
        with tqdm(total=len(missing), desc="Reading photos", unit="photo", delay=2, leave=False) as progress:
            for start in range(0, len(missing), PHOTOS_AT_ONCE):
                progress.update(len(self._encode(missing[start : start + PHOTOS_AT_ONCE])))

    def _encode(self, keys: list[ImageId]) -> list[np.ndarray]:
        images = [np.atleast_2d(row) for row in self._loaded([self.photos[key] for key in keys])]
        for key, regions in zip(keys, images, strict=True):
            try:
                cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                with replacing(self._folder / f"{self._digest(key)}.npy") as scratch:
                    np.save(scratch, regions)
            except OSError as error:
                if not self._unsaved:
                    log.warning("Could not write the cache in %s: %s", self._folder, error.strerror)
                self._unsaved[self._digest(key)] = regions
        return images
