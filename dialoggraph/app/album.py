"""The photos that the page may ask for, under keys that are not paths."""

import os
from collections import OrderedDict
from functools import lru_cache
from hashlib import sha256
from io import BytesIO
from pathlib import Path, PureWindowsPath

from msgspec import Struct
from PIL import Image

from dialoggraph.data.images.decoding import Photo, open_image
from dialoggraph.errors import InputError
from dialoggraph.viz.photo import small_jpeg

PIXELS = {"small": 480, "large": 1400}
UPLOADS_KEPT = 24


class UnknownPhotoError(InputError):
    """No photo has this key."""


class Shown(Struct):
    """A photo as the page knows it. ``name`` is its path below the folder, or the name of a dropped file."""

    key: str
    name: str
    folder: str | None = None


class Album:
    """The indexed photos that were shown to the page, and the latest uploads, which stay in memory."""

    def __init__(self) -> None:
        self._files: dict[str, Path] = {}
        self._uploads: OrderedDict[str, Image.Image] = OrderedDict()
        self._jpeg_of_file = lru_cache(maxsize=512)(lambda path, size, changed: _jpeg(path, size))

    def show(self, folder: Path, path: Path) -> Shown:
        """Allow the page to ask for an indexed photo."""
        key = _key(os.fsencode(path))
        self._files[key] = path
        return Shown(key, as_text(path.relative_to(folder).as_posix()), as_text(folder.absolute()))

    def upload(self, content: bytes, name: str) -> Shown:
        """Keep a dropped file's pixels, at no more than the size that is shown."""
        file = BytesIO(content)
        file.filename = name = PureWindowsPath(name).name or "photo"  # type: ignore[attr-defined]
        image = open_image(file, PIXELS["large"])
        image.thumbnail((PIXELS["large"], PIXELS["large"]))
        key = _key(content)
        self._uploads[key] = image
        self._uploads.move_to_end(key)
        if len(self._uploads) > UPLOADS_KEPT:
            self._uploads.popitem(last=False)
        return Shown(key, name)

    def __getitem__(self, key: str) -> Photo:
        photo = self._files.get(key) or self._uploads.get(key)
        if photo is None:
            raise UnknownPhotoError("This photo is no longer open. Drop it in again to go on.")
        return photo

    def jpeg(self, key: str, size: str) -> bytes:
        """The photo at one of the sizes in `PIXELS`, as a JPEG without metadata."""
        if size not in PIXELS:
            raise UnknownPhotoError(f"A photo is {' or '.join(PIXELS)}.")
        photo = self[key]
        if isinstance(photo, Image.Image):
            return _jpeg(photo, size)
        path = Path(photo)
        return self._jpeg_of_file(path, size, path.stat().st_mtime_ns)


def as_text(name: object) -> str:
    """A file's name need not be valid UTF-8, but JSON must be."""
    return str(name).encode(errors="replace").decode()


def _key(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]


def _jpeg(photo: Photo, size: str) -> bytes:
    # The short side of most photos is at least two thirds of the long one.
    return small_jpeg(open_image(photo, PIXELS[size] * 2 // 3), PIXELS[size])
