"""One spelling for an image's id, whether it comes from a dialog, a feature file or a file's name."""

import re
import unicodedata
from pathlib import Path

from dialoggraph.atomic import StrPath
from dialoggraph.errors import InputError

ImageId = int | float | str
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")

_NUMBER = re.compile(r"(?:(?:.*/)?(?:COCO|VisualDialog)_[a-z]+\d{4}_)?0*(\d+?)(?:\.0+)?", re.ASCII | re.IGNORECASE)


def image_key(image_id: ImageId) -> str:
    """The text under which an image is looked up.

    >>> {image_key(name) for name in (42, 42.0, "42", "COCO_train2014_000000000042.jpg")}
    {'42'}
    >>> image_key("holiday/cat.JPG")
    'holiday/cat'
    """
    if isinstance(image_id, float) and image_id.is_integer():
        image_id = int(image_id)
    name = unicodedata.normalize("NFC", str(image_id)).strip().replace("\\", "/").removeprefix("./")
    if name.lower().endswith(IMAGE_SUFFIXES):
        name = name.rpartition(".")[0]
    number = _NUMBER.fullmatch(name)
    return number[1] if number else name


def json_id(image_id: str) -> int | str:
    """An id as the official files write it: a number if it is one, and otherwise as it came."""
    return int(float(image_id)) if re.fullmatch(r"(0|[1-9][0-9]{0,14})(\.0+)?", image_id) else image_id


def find_images(folder: StrPath) -> dict[str, Path]:
    """The photos in ``folder`` and below it by key, in the order of their paths. Hidden files are passed over."""
    root = Path(folder)
    if not root.is_dir():
        raise InputError.at(folder, None, "no such folder")
    found: dict[str, Path] = {}
    for path in sorted(root.rglob("*")):
        name = path.relative_to(root)
        hidden = any(part.startswith(".") for part in name.parts)
        if hidden or path.suffix.lower() not in IMAGE_SUFFIXES or path.is_dir():
            continue
        key = image_key(name.as_posix())
        if key in found:
            raise InputError.at(folder, None, f"{found[key].relative_to(root)} and {name} are both image {key}")
        found[key] = path
    return found
