"""The vectors of all photos in a folder, kept in the cache and brought up to date photo by photo."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from dialoggraph import hub
from dialoggraph.atomic import StrPath
from dialoggraph.data.images.decoding import open_image
from dialoggraph.data.images.photo_folders import PhotoListing, list_photos
from dialoggraph.data.images.photos import photo_digest
from dialoggraph.data.vector_cache import VectorCache
from dialoggraph.errors import InputError
from dialoggraph.nn.kernels.int8_linear import with_int8
from dialoggraph.vision.extractor import Extractor, load_extractor

PHOTOS_AT_ONCE = 8
# On a CPU, larger batches no longer fit its caches.
ENCODED_AT_ONCE = 2
# A 12-megapixel JPEG is then decoded at an eighth of its size, which is still more than the backbone reads.
MIN_SIDE = 336
# Raise this when the same photo starts to get another vector.
VERSION = 1

log = logging.getLogger(__name__)


class Indexed(NamedTuple):
    """N photos at one moment: their ``names`` below the folder, and their unit ``vectors`` ``[N, C]``."""

    names: Sequence[str]
    vectors: Tensor


class _Read(NamedTuple):
    """A photo's ``digest``, and its stored ``vector`` or else its ``pixels``. An unreadable one has an ``error``."""

    digest: bytes = b""
    vector: np.ndarray | None = None
    pixels: Tensor | None = None
    error: str | None = None


class PhotoIndex:
    """A folder's photos as vectors. It opens with those that the cache knows, and `update` adds the others.

    A file is known by its path, size and times, and a vector by the file's content. So an unchanged photo is not
    read, and one that was moved or copied is not encoded again. Nothing is written into the folder.
    One thread may update the index while others search it.

    Args:
        folder: The photos, at any depth, or their listing.
        backbone: The model that encodes them, such as SigLIP.
        width: The length of its vectors.
        device: Where it runs.

    Attributes:
        indexed: The photos that have a vector so far. It is replaced whole, never changed.
        unreadable: For each photo that the last update passed over, the reason.
    """

    def __init__(
        self, folder: StrPath | PhotoListing, backbone: hub.Backbone, width: int, device: str = "auto"
    ) -> None:
        listing = folder if isinstance(folder, PhotoListing) else _listed(folder)
        self.folder = listing.root
        self.backbone = backbone
        self.unreadable: dict[Path, str] = {}
        self._device = device
        self._digests = VectorCache("photo files", sha256().digest_size, np.uint8)
        self._vectors = VectorCache(f"photos {VERSION} {backbone.digest}", width)
        self._look_up(listing)

    def __len__(self) -> int:
        return len(self.indexed.names)

    @property
    def paths(self) -> list[Path]:
        """The files that have a vector so far."""
        return [self.folder / name for name in self.indexed.names]

    @property
    def waiting(self) -> int:
        """How many photos are still to be read."""
        return len(self._waiting)

    def rescan(self) -> None:
        """List the folder again, to notice added, changed, moved and deleted photos. None is read."""
        self._look_up(_listed(self.folder))

    def _look_up(self, listing: PhotoListing) -> None:
        self._root = os.fspath(self.folder.resolve())
        names = [file.name for file in listing.files]
        digests, is_known = self._digests.read([self._file_key(name) for name in names])
        rows = np.flatnonzero(is_known)
        vectors, has_vector = self._vectors.read([digests[row].tobytes() for row in rows])
        is_known[rows] = has_vector
        # Room for all, so that an update copies nothing.
        self._room = torch.empty(len(names), vectors.shape[1])
        known = self._room[: is_known.sum()].copy_(torch.from_numpy(vectors[has_vector]))
        self._waiting = [names[row] for row in np.flatnonzero(~is_known)]
        self.unreadable = {}
        self.indexed = Indexed([names[row] for row in np.flatnonzero(is_known)], known)

    def update(self, progress: Callable[[int, int], object] | None = None) -> None:
        """Read all photos that are waiting. What is done is kept, even if this is interrupted.

        Args:
            progress: Is called with the photos done and their total. By default a bar is shown.
        """
        hidden = True if progress else None
        with tqdm(total=self.waiting, desc="Indexing photos", unit="photo", delay=1, disable=hidden) as bar:
            for done, total in self.updating():
                bar.update(done - bar.n)
                if progress:
                    progress(done, total)
        if not len(self):
            raise InputError.at(self.folder, None, "none of its photos can be read")

    def updating(self) -> Iterator[tuple[int, int]]:
        """`update` in steps of a few photos. Each yields the photos done and their total, and any may be the last."""
        waiting = self._waiting
        if not waiting:
            return
        log.info("Indexing %s photos. Each is read only once.", f"{len(waiting):,}")
        batches = [waiting[start : start + PHOTOS_AT_ONCE] for start in range(0, len(waiting), PHOTOS_AT_ONCE)]
        with ThreadPoolExecutor(1) as reader:
            # The next batch is decoded while this one is encoded.
            reading = reader.submit(self._read_all, batches[0])
            for names, following in pairwise([*batches, []]):
                photos = reading.result()
                reading = reader.submit(self._read_all, following)
                self._add(names, photos)
                self._waiting = self._waiting[len(names) :]
                yield len(waiting) - len(self._waiting), len(waiting)

    @cached_property
    def _extractor(self) -> Extractor:
        extractor = load_extractor(
            os.fspath(hub.model_folder(self.backbone, needs=["preprocessor_config.json"])), self._device
        )
        with_int8(extractor.backbone.network)
        return extractor

    def _file_key(self, name: str) -> bytes:
        """The change time gives away an edit that kept the size and the modification time."""
        path = f"{self._root}/{name}"
        try:
            stat = os.stat(path)  # noqa: PTH116 - pathlib would double the time for a large folder
        except OSError:
            return b""
        return sha256(os.fsencode(f"{path} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}")).digest()

    def _read_all(self, names: list[str]) -> list[tuple[bytes, _Read]]:
        return [(self._file_key(name), self._read(self.folder / name)) for name in names]

    def _read(self, path: Path) -> _Read:
        try:
            digest = bytes.fromhex(photo_digest(path))
            vectors, found = self._vectors.read([digest])
            if found[0]:
                return _Read(digest, vectors[0])
            image = open_image(path, MIN_SIDE)
        except InputError as error:
            return _Read(error=str(error))
        return _Read(digest, pixels=self._extractor.backbone.prepare(image))

    def _add(self, names: list[str], photos: list[tuple[bytes, _Read]]) -> None:
        kept = []
        for name, (key, photo) in zip(names, photos, strict=True):
            if photo.error is None and key == self._file_key(name):
                kept.append((name, key, photo))
                continue
            reason = photo.error or f"{self.folder / name}: it changed while it was read"
            self.unreadable = self.unreadable | {self.folder / name: reason}
            log.warning("Passed over %s", reason)
        if not kept:
            return
        encoded = self._encode({photo.digest: photo.pixels for _, _, photo in kept if photo.pixels is not None})
        digests = np.stack([np.frombuffer(photo.digest, np.uint8) for _, _, photo in kept])
        self._digests.write([key for _, key, _ in kept], digests)
        vectors = np.stack([encoded[photo.digest] if photo.vector is None else photo.vector for _, _, photo in kept])
        total = len(self) + len(kept)
        self._room[len(self) : total] = torch.from_numpy(vectors)
        self.indexed = Indexed([*self.indexed.names, *(name for name, _, _ in kept)], self._room[:total])

    def _encode(self, pixels: dict[bytes, Tensor]) -> dict[bytes, np.ndarray]:
        if not pixels:
            return {}
        images = list(pixels.values())
        at_once = ENCODED_AT_ONCE if self._extractor.hardware.device.type == "cpu" else PHOTOS_AT_ONCE
        parts = [self._extractor.encode(images[start : start + at_once]) for start in range(0, len(images), at_once)]
        # Rounded before use, so that the first search ranks as later ones do.
        vectors = F.normalize(torch.from_numpy(np.concatenate(parts))).half().numpy()
        self._vectors.write(list(pixels), vectors)
        return dict(zip(pixels, vectors, strict=True))


def _listed(folder: StrPath) -> PhotoListing:
    listing = list_photos(folder)
    listing.report()
    return listing


@dataclass(eq=False)
class GivenIndex:
    """Stands in for a `PhotoIndex` where the vectors are at hand, as those of a pool are.

    Args:
        indexed: The photos' names and unit vectors.
        folder: What the names are relative to.
    """

    indexed: Indexed
    folder: Path = Path()
