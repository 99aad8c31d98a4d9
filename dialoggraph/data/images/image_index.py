"""Which of a store's images an id means. Photos and features share these rules."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from dialoggraph.data.images.image_ids import ImageId, has_photo_suffix, image_key, image_name
from dialoggraph.errors import InputError

if TYPE_CHECKING:
    from dialoggraph.data.corpus import Corpus


class ImageIndex:
    """Images in rows, each under one key: its `image_key`, or its whole name if another file shares that.

    Args:
        ids: The id of each row.
        source: What holds the images, for messages.
    """

    content = "image"

    def __init__(self, ids: Iterable[ImageId], source: str) -> None:
        self.source = source
        self._rows: dict[str, int] = {}
        self._sharing: dict[str, list[str]] = {}
        listed = list(ids)
        keys = [image_key(image_id) for image_id in listed]
        uses = Counter(keys)
        for row, key in enumerate(keys):
            if uses[key] > 1:
                name = image_name(listed[row])
                self._sharing.setdefault(key, []).append(name)
                key = name if has_photo_suffix(name) else key
            if self._rows.setdefault(key, row) != row:
                raise InputError.at(source, f"image {key}", f"it is doubled, in rows {self._rows[key]} and {row}")

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, image_id: ImageId) -> bool:
        return self.find(image_id) is not None

    def keys(self) -> Collection[str]:
        """Return the key of each image, in the order of the rows. A key is also an id of its image."""
        return self._rows.keys()

    def find(self, image_id: ImageId) -> str | None:
        """Return the key of the image that an id means, or None. An id that fits several is an `InputError`.

        An id may leave out the suffix and the leading folders, as long as no other image could be meant.
        """
        if isinstance(image_id, str) and image_id in self._rows:
            return image_id
        name = image_name(image_id)
        key = image_key(name)
        for spelling in (name, key):
            if spelling in self._rows:
                return spelling
        fitting = self._sharing.get(key) or self._in_folders(name)
        if len(fitting) > 1:
            cause = f"it could be {' or '.join(fitting[:5])}; give the whole name as the id"
            raise InputError.at(self.source, f"image {name}", cause)
        return fitting[0] if fitting else None

    def key_of(self, image_id: ImageId) -> str:
        """As `find`, but an unknown id is an `InputError`."""
        key = self.find(image_id)
        if key is None:
            raise InputError.at(self.source, f"image {image_id}", f"no {self.content} for this image")
        return key

    def keys_of(self, corpus: Corpus) -> list[str]:
        """Return the key of each dialog's image, or raise an `InputError` that counts the missing ones."""
        ids = list(corpus.image_ids)
        keys = {image_id: self.find(image_id) for image_id in dict.fromkeys(ids)}
        if missing := list(dict.fromkeys(image_key(image_id) for image_id, key in keys.items() if key is None)):
            cause = f"no {self.content} for {len(missing)} of the images in {corpus.source}"
            raise InputError.at(self.source, f"image {', '.join(missing[:5])}", cause)
        return [str(keys[image_id]) for image_id in ids]

    def check_covers(self, corpus: Corpus) -> None:
        """Raise an `InputError` unless every dialog's image is here."""
        self.keys_of(corpus)

    def _row(self, image_id: ImageId) -> int:
        return self._rows[self.key_of(image_id)]

    def _in_folders(self, name: str) -> list[str]:
        folder, _, file = name.rpartition("/")
        fitting = self._by_file.get(image_key(file), [])
        # COCO's twelve digits name a photo whatever folder it is in.
        if folder and not re.fullmatch(r"\d{12}", file.partition(".")[0]):
            fitting = [key for key in fitting if f"/{key}".rpartition("/")[0].endswith(f"/{folder}")]
        # Keys that kept their suffix are told apart by it.
        return [key for key in fitting if not (has_photo_suffix(key) and has_photo_suffix(file)) or key.endswith(file)]

    @cached_property
    def _by_file(self) -> dict[str, list[str]]:
        keys = defaultdict(list)
        for key in self._rows:
            keys[image_key(key.rpartition("/")[2])].append(key)
        return keys
