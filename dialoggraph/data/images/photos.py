"""Photos by id, from a folder or from memory."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from PIL import Image

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.decoding import Photo, open_image
from dialoggraph.data.images.image_ids import ImageId
from dialoggraph.data.images.image_index import ImageIndex
from dialoggraph.data.images.photo_folders import list_photos
from dialoggraph.errors import InputError


class Photos(ImageIndex):
    """Photos by id, made by `open_photos`. No file is read until its photo is asked for.

    Args:
        photos: A path or a PIL image for each id.
        source: Where the photos are from, for messages.
    """

    content = "photo"

    def __init__(self, photos: Mapping[ImageId, Photo], source: str = "the photos") -> None:
        super().__init__(photos, source)
        for image_id, photo in photos.items():
            if not isinstance(photo, str | os.PathLike | Image.Image):
                cause = f"expected a path or a PIL image, not {type(photo).__name__}"
                raise InputError.at(source, f"image {image_id}", cause)
        self._photos = list(photos.values())

    @property
    def inputs(self) -> list[object]:
        """What no output may replace: the folder, and every photo."""
        return [self.source, *self._photos]

    def __getitem__(self, image_id: ImageId) -> Photo:
        """Return the path or the PIL image as it was given."""
        return self._photos[self._row(image_id)]

    def get(self, image_id: ImageId) -> Photo | None:
        """Return the path or the PIL image as it was given, or None if there is no such photo."""
        key = self.find(image_id)
        return None if key is None else self[key]

    def path(self, image_id: ImageId) -> Path | None:
        """Return the photo's file, or None for a PIL image."""
        photo = self[image_id]
        return None if isinstance(photo, Image.Image) else Path(photo)

    def image(self, image_id: ImageId, min_side: int | None = None) -> Image.Image:
        """Return the photo upright and in RGB. ``min_side`` allows a reduced size, as in `open_image`."""
        return open_image(self[image_id], min_side)

    def digest(self, image_id: ImageId) -> str:
        """Return the `photo_digest` of the photo as it is now."""
        return photo_digest(self[image_id])


PhotoSource = Photos | StrPath | Mapping[ImageId, Photo]


def open_photos(source: PhotoSource) -> Photos:
    """Open the photos of a folder, whose ids are their paths below it, or a mapping from id to path or PIL image."""
    if isinstance(source, Photos):
        return source
    if isinstance(source, Mapping):
        return Photos(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"`images` must be a folder or a mapping from id to photo, not {type(source).__name__}")
    listing = list_photos(source)
    listing.report()
    return Photos({file.name: listing.root / file.name for file in listing.files}, os.fspath(source))


def photo_digest(photo: Photo) -> str:
    """Return the SHA-256, in hexadecimal, of a file's bytes or of a PIL image's upright pixels."""
    if isinstance(photo, Image.Image):
        image = open_image(photo)
        return hashlib.sha256(str(image.size).encode() + image.tobytes()).hexdigest()
    try:
        with Path(photo).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError.at(photo, None, str(error.strerror)) from None
