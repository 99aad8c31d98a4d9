"""Other captions for a game's images, such as generated ones."""

from collections.abc import Iterator, Mapping

import msgspec

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.image_ids import ImageId, image_key
from dialoggraph.data.io.dialog_files import is_json, read_dialogs
from dialoggraph.data.io.json_files import decode, is_json_lines, is_list, items, members, read_json_bytes, records_in
from dialoggraph.data.io.layouts import ROUNDS_KEYS
from dialoggraph.data.io.packed_files import first_bytes
from dialoggraph.data.io.tables import PARQUET_MAGIC
from dialoggraph.errors import InputError

CaptionSource = StrPath | Mapping[ImageId, str]


class CaptionRecord(msgspec.Struct):
    """One image's caption."""

    image_id: ImageId
    caption: str


def read_captions(source: CaptionSource, keys: list[str]) -> list[str]:
    """The caption of each image.

    Args:
        source: A mapping from id to caption, or a file: such an object, records of ``image_id`` and ``caption``
            (a list, JSON Lines or COCO's ``annotations``), or dialogs.
        keys: The images, as `image_key` spells them.
    """
    name = "the captions" if isinstance(source, Mapping) else source
    captions: dict[str, str] = {}
    wanted = set(keys)
    for image_id, caption in source.items() if isinstance(source, Mapping) else _entries(source):
        key = image_key(image_id)
        if key in wanted and captions.setdefault(key, caption) != caption:
            raise InputError.at(name, f"image {key}", "it has several captions: keep the one to play with")
    if missing := sorted(wanted - set(captions)):
        raise InputError.at(name, f"image {', '.join(missing[:5])}", f"no caption for {len(missing)} of the images")
    return [captions[key] for key in keys]


def _entries(path: StrPath) -> Iterator[tuple[ImageId, str]]:
    content = b"" if first_bytes(path).startswith(PARQUET_MAGIC) else read_json_bytes(path)
    if not is_json(content):
        yield from _of_dialogs(path)
        return
    top = {} if is_json_lines(content) or is_list(content) else members(content, path)
    if "data" in top or "dialogs" in top:
        yield from _of_dialogs(path)
    elif top and top.keys().isdisjoint(("annotations", "caption")):
        yield from ((key, decode(raw, str, path, f"image {key}")) for key, raw in top.items())
    else:
        for place, raw in items(top["annotations"], path) if "annotations" in top else records_in(content, path):
            record = members(raw, path, place)
            if not record.keys() >= {"image_id", "caption"} and not record.keys().isdisjoint((*ROUNDS_KEYS, "dialogs")):
                yield from _of_dialogs(path)
                return
            yield msgspec.structs.astuple(decode(raw, CaptionRecord, path, place))


def _of_dialogs(path: StrPath) -> Iterator[tuple[ImageId, str]]:
    corpus = read_dialogs(path)
    captions = (corpus.texts[text] for text in corpus.caption)
    return ((image, caption) for image, caption in zip(corpus.image_ids, captions, strict=True) if caption)
