"""Other captions for a game's images, such as generated ones."""

import io
from collections.abc import Iterator, Mapping

import msgspec

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.image_ids import ImageId, image_key
from dialoggraph.data.io.dialog_files import is_json_lines, read_dialogs
from dialoggraph.data.io.json_files import decode, read_json_bytes
from dialoggraph.errors import InputError

CaptionSource = StrPath | Mapping[ImageId, str]


class CaptionRecord(msgspec.Struct):
    image_id: ImageId
    caption: str


def read_captions(source: CaptionSource, keys: list[str]) -> list[str]:
    """The caption for each image key.

    The source is a mapping, or a file: an object from id to caption, records of ``image_id`` and ``caption`` (a list,
    JSON Lines or COCO's ``annotations``), or dialogs.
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
    content = read_json_bytes(path)
    if is_json_lines(content):
        top = [line for line in io.BytesIO(content) if line.strip()]
    else:
        top = decode(content, dict[str, msgspec.Raw] | list[msgspec.Raw], path)
    if isinstance(top, dict) and "data" in top:
        corpus = read_dialogs(path)
        yield from zip(corpus.image_ids, (corpus.texts[text] for text in corpus.caption), strict=True)
    elif isinstance(top, dict) and top.keys().isdisjoint(("annotations", "caption")):
        yield from ((key, decode(raw, str, path, f"image {key}")) for key, raw in top.items())
    else:
        if isinstance(top, dict):
            top = decode(top["annotations"], list[msgspec.Raw], path) if "annotations" in top else [content]
        for number, raw in enumerate(top, 1):
            yield msgspec.structs.astuple(decode(raw, CaptionRecord, path, f"record {number}"))
