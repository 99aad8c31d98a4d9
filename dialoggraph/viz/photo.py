"""The photo panel."""

from io import BytesIO

import numpy as np
from PIL import Image

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.decoding import open_image
from dialoggraph.errors import InputError
from dialoggraph.viz.figure import Box, PaperFigure

Photo = StrPath | Image.Image | np.ndarray

PHOTO_WIDTH = 2.6
_LONGEST_SIDE_PIXELS = 1200


def read_photo(image: Photo) -> Image.Image:
    """An RGB copy, no larger than print needs."""
    photo = _from_array(image) if isinstance(image, np.ndarray) else open_image(image, _LONGEST_SIDE_PIXELS)
    photo.thumbnail((_LONGEST_SIDE_PIXELS, _LONGEST_SIDE_PIXELS))
    return photo


def small_jpeg(photo: Image.Image, pixels: int) -> bytes:
    """An RGB photo as a JPEG without metadata, whose longer side has at most that many pixels."""
    small = photo.copy()
    small.thumbnail((pixels, pixels))
    small.info = {}  # Pillow would carry a comment over
    jpeg = BytesIO()
    small.save(jpeg, "JPEG", quality=82)
    return jpeg.getvalue()


def photo_size(photo: Image.Image, max_height: float) -> tuple[float, float]:
    """The width and height in inches at which the panel shows a photo."""
    inches_per_pixel = min(PHOTO_WIDTH / photo.width, max_height / photo.height)
    return photo.width * inches_per_pixel, photo.height * inches_per_pixel


def add_photo(figure: PaperFigure, photo: Image.Image, box: Box) -> None:
    """Draw the photo so that it fills the box."""
    axes = figure.add_sheet(box, "photo")
    # Without interpolation, SVG and PDF hold the photo's own pixels.
    axes.imshow(photo, extent=(0, box.width, box.height, 0), aspect="auto", interpolation="none")
    axes.set_title("Image")


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise InputError(f"a photo must have the shape [height, width, 3], not {list(pixels.shape)}")
    white = 1 if pixels.dtype.kind == "f" else 255
    if not (pixels.min() >= 0 and pixels.max() <= white):
        raise InputError(f"a photo of type {pixels.dtype} must have values from 0 to {white}")
    return Image.fromarray(np.rint(pixels * np.float32(255 / white)).astype(np.uint8))
