"""One spelling for an image's id, whether it comes from a dialog, a feature file or a file's name."""

import re
import unicodedata

ImageId = int | float | str
IMAGE_SUFFIXES = tuple(".jpg .jpeg .jpe .jfif .heic .heif .hif .avif .png .webp .bmp .gif .tif .tiff".split())

_NUMBER = re.compile(r"(?:(?:.*/)?(?:COCO|VisualDialog)_[a-z]+\d{4}_)?0*(\d+?)(?:\.0+)?", re.ASCII | re.IGNORECASE)


def image_name(image_id: ImageId) -> str:
    """Return an id as text, with forward slashes and composed accents. A file's name keeps its suffix."""
    if isinstance(image_id, float) and image_id.is_integer():
        image_id = int(image_id)
    name = unicodedata.normalize("NFC", str(image_id)).strip().replace("\\", "/")
    while name.startswith("./"):
        name = name[2:].lstrip()
    return name


def has_photo_suffix(name: str) -> bool:
    """Whether a name ends like that of a photo."""
    return name.lower().endswith(IMAGE_SUFFIXES)


def image_key(image_id: ImageId) -> str:
    """Return the text under which an image is looked up. The key of a key is that key.

    >>> {image_key(name) for name in (42, 42.0, "42", "COCO_train2014_000000000042.jpg")}
    {'42'}
    >>> image_key("holiday/cat.JPG"), image_key("scan.png.jpg")
    ('holiday/cat', 'scan.png.jpg')
    """
    name = image_name(image_id)
    stem = name.rpartition(".")[0].rstrip()
    if has_photo_suffix(name) and not has_photo_suffix(stem):
        name = stem
    number = _NUMBER.fullmatch(name)
    return number[1] if number else name


def json_id(image_id: str) -> int | str:
    """Return an id as the official files write it: a number if it is one, and otherwise as it came."""
    return int(float(image_id)) if re.fullmatch(r"(0|[1-9][0-9]{0,14})(\.0+)?", image_id) else image_id
