"""Which files in and below a folder are its photos."""

import logging
import os
from collections import Counter, deque
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.image_ids import IMAGE_SUFFIXES
from dialoggraph.errors import InputError

# Thumbnails, snapshots and trash of Synology, QNAP, Windows, macOS and Linux. The others' names begin with a dot.
SYSTEM_FOLDERS = frozenset(
    "@eadir|@tmp|@sharesnap|#recycle|#snapshot|@recycle|@recently-snapshot|@__thumb|@transcode|~snapshot|$recycle.bin"
    "|recycler|system volume information|__macosx|network trash folder|temporary items|lost+found".split("|")
)

log = logging.getLogger(__name__)


class PhotoFile(NamedTuple):
    """A photo's path below the listed folder, with forward slashes, its size in bytes, and when it last changed."""

    name: str
    size: int
    mtime_ns: int


@dataclass(frozen=True)
class PhotoListing:
    """The result of `list_photos`.

    Attributes:
        root: The listed folder. A photo's path is ``root / file.name``.
        files: The photos, in the order of their paths.
        passed_over: How many other files there are of each suffix, and how many folders were not entered.
    """

    root: Path
    files: list[PhotoFile]
    passed_over: Counter[str]

    def report(self) -> None:
        """Log what was passed over, or raise an `InputError` if there is no photo."""
        counts = ", ".join(f"{count:,} {kind}" for kind, count in self.passed_over.most_common())
        if not self.files:
            others = f"; passed over {counts}" if counts else ""
            raise InputError.at(self.root, None, f"holds no photos ({', '.join(IMAGE_SUFFIXES)}){others}")
        if counts:
            log.info("Found %s photos in %s, and passed over %s", f"{len(self.files):,}", self.root, counts)


def list_photos(folder: StrPath) -> PhotoListing:
    """List the photos in and below a folder by their suffixes, without opening any.

    Links are followed, and each folder is listed once. Hidden files and the folders of a system are left out.
    """
    root = Path(folder)
    if not root.is_dir():
        raise InputError.at(folder, None, "no such folder")
    listing = PhotoListing(root, [], Counter())
    # A link to a folder above the root would bring in all of the root's neighbours.
    seen = set(root.resolve().parents)
    waiting = deque([""])
    while waiting:
        prefix = waiting.popleft()
        place = (root / prefix).resolve()
        if place in seen:
            listing.passed_over["linked folders that repeat or loop"] += 1
            continue
        seen.add(place)
        try:
            entries = sorted(os.scandir(place), key=lambda entry: entry.name)
        except OSError as error:
            if not prefix:
                raise InputError.at(folder, None, f"cannot be listed: {error.strerror}") from None
            listing.passed_over["folders that cannot be read"] += 1
            continue
        for entry in entries:
            if _is_album(entry, prefix, listing):
                # Links wait until last, so a folder that can be reached both ways keeps its own name.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(f"{prefix}{entry.name}/")
    listing.files.sort(key=lambda file: file.name.split("/"))
    return listing


def _is_album(entry: os.DirEntry[str], prefix: str, listing: PhotoListing) -> bool:
    """Whether an entry is a folder to enter. Anything else is added to the listing, or counted."""
    try:
        stat = entry.stat()
    except OSError:  # a broken link, which is named when the photo is read
        stat = None
    is_folder = stat is not None and entry.is_dir()
    _, dot, ending = entry.name.rpartition(".")
    suffix = f".{ending.lower()}" if dot else "without a suffix"
    if entry.name.startswith(".") or entry.name.lower() in SYSTEM_FOLDERS:
        listing.passed_over["hidden or system folders" if is_folder else "hidden files"] += 1
    elif is_folder:
        return True
    elif suffix not in IMAGE_SUFFIXES:
        listing.passed_over[suffix if stat else "broken links"] += 1
    elif stat is None:
        listing.files.append(PhotoFile(prefix + entry.name, 0, 0))
    elif entry.is_file():
        listing.files.append(PhotoFile(prefix + entry.name, stat.st_size, stat.st_mtime_ns))
    else:
        listing.passed_over["pipes or devices"] += 1
    return False
