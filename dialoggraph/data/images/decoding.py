"""Photos as a viewer shows them: upright, 8-bit RGB."""

import io
import os
from pathlib import Path
from threading import Lock
from typing import IO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, JpegImagePlugin, UnidentifiedImageError

from dialoggraph.atomic import StrPath
from dialoggraph.errors import InputError

Photo = StrPath | Image.Image

# Pillow goes by content, not by suffix, and hands some other formats to outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")
# Phones write 200 megapixels, as JPEG or HEIC. The other formats keep Pillow's limit of 178,956,970.
MAX_CAMERA_PIXELS = 300_000_000
# A photo of more pixels than this is reduced, as long as its short side keeps `HUGE_MIN_SIDE`.
HUGE_PIXELS = 90_000_000
HUGE_MIN_SIDE = 1500

_pillow_limit = Lock()
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def open_image(photo: Photo | IO[bytes], min_side: int | None = None) -> Image.Image:
    """Return a new RGB image, turned as its EXIF data says, with transparent parts shown on white.

    Args:
        photo: A PIL image, or a JPEG, HEIC, AVIF, PNG, WebP, BMP, GIF or TIFF file as a path or opened for bytes.
        min_side: Lets a file be read at a fraction of its size, as long as its short side keeps this many pixels.
            That is several times faster for a JPEG. By default only photos above 90 megapixels are reduced.
    """
    if not isinstance(photo, str | os.PathLike | Image.Image | io.IOBase):
        raise InputError(f"an image must be a path or a PIL image, not {type(photo).__name__}")
    name = photo if isinstance(photo, str | os.PathLike) else getattr(photo, "filename", "") or "image"
    try:
        if isinstance(photo, Image.Image):
            return _upright_rgb(photo)
        if not isinstance(photo, str | os.PathLike):
            return _read(photo, min_side)
        with Path(photo).open("rb") as file:
            return _read(file, min_side)
    except UnidentifiedImageError:
        raise InputError.at(name, None, f"not an image in a known format ({', '.join(FORMATS)}, HEIC)") from None
    except Exception as error:  # Pillow's decoders raise errors of many unrelated types
        cause = getattr(error, "strerror", None) or error
        raise InputError.at(name, None, f"cannot be read as an image: {cause}") from error


class _Jpeg(JpegImagePlugin.JpegImageFile):
    def _open(self) -> None:
        """Pillow's limit of pixels is lower than a phone's photos. It is a global, and only the header is read here."""
        with _pillow_limit:
            limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            try:
                super()._open()
            finally:
                Image.MAX_IMAGE_PIXELS = limit

    def _read_dpi_from_exif(self) -> None:
        """An odd resolution, which nothing here needs, would make Pillow refuse the file."""


def _read(file: IO[bytes], min_side: int | None) -> Image.Image:
    file.seek(0)
    start = file.read(32)
    file.seek(0)
    image: Image.Image
    if start.startswith(b"\xff\xd8\xff"):
        image = _Jpeg(file)
    elif start[4:8] == b"ftyp" and b"avif" not in start and b"avis" not in start:
        image = pillow_heif.HeifImageFile(file)
    else:
        image = Image.open(file, formats=FORMATS)
    pixels = image.width * image.height
    if pixels > MAX_CAMERA_PIXELS:
        raise ValueError(f"it has {pixels:,} pixels; the limit is {MAX_CAMERA_PIXELS:,}")
    if min_side is None and pixels > HUGE_PIXELS:
        min_side = HUGE_MIN_SIDE
    if min_side is not None and isinstance(image, _Jpeg):
        image.draft(None, (min_side, min_side))
    return _upright_rgb(image, min_side)


def _upright_rgb(image: Image.Image, min_side: int | None = None) -> Image.Image:
    if 0 in image.size:
        raise ValueError("it has no pixels")
    if image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no fixed white; save it with 8 or 16 bits")
    image.load()  # a TIFF turns itself upright here
    turn = _turn(image)
    if image.mode.startswith("I;16"):
        # convert() would clip at 255, which turns nearly every pixel white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    factor = 1 if min_side is None else max(1, min(image.size) // min_side)
    image = (image if image.mode == "RGB" else image.convert("RGB")).reduce(factor)
    image.info = {}  # or the orientation would be applied again
    return image if turn is None else image.transpose(turn)


def _turn(image: Image.Image) -> Image.Transpose | None:
    """Pillow's `exif_transpose` also writes the EXIF data back, which fails on any tag of an odd type."""
    try:
        return _UPRIGHT.get(int(image.getexif().get(ExifTags.Base.Orientation, 1)))
    except Exception:  # viewers, too, show the pixels as stored when the EXIF data is damaged
        return None
