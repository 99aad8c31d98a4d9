"""Which of a file's dialogs to show."""

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.image_ids import ImageId, image_key, image_name
from dialoggraph.data.images.photos import Photos
from dialoggraph.errors import InputError


def choose_dialogs(corpus: Corpus, image_id: ImageId | None, photos: Photos | None) -> list[int]:
    """The first dialog about ``image_id``; without one all dialogs, those with a photo first."""
    ids = list(corpus.image_ids)
    if image_id is None:
        return sorted(range(len(ids)), key=lambda dialog: photos is not None and ids[dialog] not in photos)
    # The whole name comes first, since a.jpg and a.png share a key.
    for spelled in (image_name, image_key):
        for dialog, own_id in enumerate(ids):
            if spelled(own_id) == spelled(image_id):
                return [dialog]
    raise InputError.at(corpus.source, f"image {image_id}", "there is no dialog about it")
