"""Which of a file's dialogs to show."""

from collections.abc import Collection

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.image_ids import ImageId, image_key
from dialoggraph.errors import InputError


def choose_dialogs(corpus: Corpus, image_id: ImageId | None, photos: Collection[str]) -> list[int]:
    """The first dialog about ``image_id``; without one all dialogs, those with a photo first."""
    keys = list(corpus.image_keys)
    if image_id is None:
        return sorted(range(len(keys)), key=lambda dialog: keys[dialog] not in photos)
    if image_key(image_id) not in keys:
        raise InputError.at(corpus.source, f"image {image_id}", "there is no dialog about it")
    return [keys.index(image_key(image_id))]
