"""Photos as a viewer shows them: upright, 8-bit RGB."""

import os

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from dialoggraph.atomic import StrPath
from dialoggraph.errors import InputError

Photo = StrPath | Image.Image

# Pillow goes by content, not by suffix, and hands some other formats to outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")


def open_image(photo: Photo) -> Image.Image:
    """A new RGB image, turned as its EXIF data says, with transparent parts shown on white.

    A file of more than 178,956,970 pixels (twice ``PIL.Image.MAX_IMAGE_PIXELS``) is refused before decoding.
    """
    if not isinstance(photo, str | os.PathLike | Image.Image):
        raise InputError(f"an image must be a path or a PIL image, not {type(photo).__name__}")
    name = (getattr(photo, "filename", "") or "image") if isinstance(photo, Image.Image) else photo
    try:
        if isinstance(photo, Image.Image):
            return _upright_rgb(photo)
        with Image.open(photo, formats=FORMATS) as image:
            return _upright_rgb(image)
    except UnidentifiedImageError:
        raise InputError.at(name, None, f"not an image in a known format ({', '.join(FORMATS)})") from None
    except Exception as error:  # Pillow's decoders raise errors of many unrelated types
        cause = getattr(error, "strerror", None) or error
        raise InputError.at(name, None, f"cannot be read as an image: {cause}") from error


def _upright_rgb(image: Image.Image) -> Image.Image:
    if 0 in image.size:
        raise ValueError("it has no pixels")
    if image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no fixed white; save it with 8 or 16 bits")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        # convert() would clip at 255, which turns nearly every pixel white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
