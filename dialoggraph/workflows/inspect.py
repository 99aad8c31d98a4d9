"""What a file is, and what it holds."""

import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import ABSENT, TASKS
from dialoggraph.data.images.array_files import is_array_file
from dialoggraph.data.images.image_ids import has_photo_suffix, image_key
from dialoggraph.data.io.annotations import AntecedentRecord, DenseRecord
from dialoggraph.data.io.dialog_files import is_json, read_dialogs
from dialoggraph.data.io.json_files import decode, members, read_json_bytes, read_records, records_in
from dialoggraph.data.io.layouts import ROUNDS_KEYS
from dialoggraph.data.io.packed_files import first_bytes
from dialoggraph.data.io.tables import PARQUET_MAGIC
from dialoggraph.data.text.passages import log_cut_texts
from dialoggraph.errors import InputError
from dialoggraph.evaluation.results import describe_range
from dialoggraph.evaluation.submissions import RanksRecord

Facts = dict[str, Any]
_RECORD_KINDS = {
    "ranks": ("submission", RanksRecord),
    "gt_relevance": ("dense relevance", DenseRecord),
    "relevance": ("dense relevance", DenseRecord),
    "nodes": ("antecedent labels", AntecedentRecord),
}


def inspect(path: StrPath, feature_ids: StrPath | None = None) -> Facts:
    """Say what a file or folder is, under the key "kind", and what it holds.

    The file goes through its usual reader, so a faulty one raises the error that using it would.

    Args:
        path: Dialogs, features, a params file, annotations, a submission, a model, a photo or a folder of photos.
        feature_ids: The ids of the rows of features that have none.
    """
    file = Path(path)
    if os.fspath(path).startswith(("builtin:", "hf:")) or (file / "config.json").exists():
        return _model(path)
    if file.is_dir():
        return _photo_folder(path)
    is_parquet = first_bytes(path).startswith(PARQUET_MAGIC)
    if has_photo_suffix(file.name):
        return _photo(path)
    if file.suffix == ".safetensors" or file.name in ("config.json", "tokenizer.json"):
        return _model(file.parent)
    if is_array_file(path):
        from dialoggraph.data.images.feature_files import feature_facts  # here, since it loads h5py

        return feature_facts(path, feature_ids)
    keys = {} if is_parquet else _top_keys(path)
    for key, (kind, shape) in _RECORD_KINDS.items():
        if (
            key in keys
            and "question" not in keys
            and ("round_id" in keys or keys.keys().isdisjoint((*ROUNDS_KEYS, "data", "dialogs")))
        ):
            return _records(path, kind, shape)
    if any(key.startswith("unique_img_") for key in keys):
        return {"kind": "image ids of a feature file (params)"} | {
            key: len(decode(raw, list, path, key)) for key, raw in keys.items() if key.startswith("unique_img_")
        }
    del keys  # they hold the whole file in memory
    return _dialogs(path)


def _top_keys(path: StrPath) -> dict[str, msgspec.Raw]:
    """The keys of a JSON object, or of the first of several records. A table has none."""
    content = read_json_bytes(path)
    if not is_json(content):
        return {}
    for place, raw in records_in(content, path):
        return members(raw, path, None if raw is content else place)
    raise InputError.at(path, None, "it holds no records")


def _dialogs(path: StrPath) -> Facts:
    corpus = read_dialogs(path)
    facts: Facts = {
        "kind": "dialogs",
        "dialogs": len(corpus),
        "images": len(set(corpus.image_keys)),
        "rounds": len(corpus.question),
        "rounds_per_dialog": describe_range(np.diff(corpus.round_ptr)),
        "unanswered_rounds": int((corpus.answer == ABSENT).sum()),
        "dialogs_without_a_caption": sum(not corpus.texts[text] for text in corpus.caption),
        "texts_that_models_cut": log_cut_texts(corpus, "answer"),
        "distinct_words": len(corpus.texts.lexicon),
    }
    for task in TASKS:
        rounds = corpus.ranked_rounds(task)
        facts[f"rounds_with_{task}_candidates"] = len(rounds)
        if len(rounds):
            facts[f"{task}_candidates_per_round"] = describe_range(corpus.candidates(task).options.lengths[rounds])
    return facts | {"fingerprint": corpus.fingerprint()[:16]}


def _photo_folder(path: StrPath) -> Facts:
    from dialoggraph.data.images.photos import open_photos

    try:
        return {"kind": "photos", "photos": len(open_photos(path))}
    except InputError as error:
        raise InputError(f"{error}; and it is not a model folder: it has no config.json") from None


def _photo(path: StrPath) -> Facts:
    from dialoggraph.data.images.photos import open_photos

    # Decoded as small as its format allows, which still finds any damage.
    width, height = open_photos({0: path}).image(0, min_side=256).size
    return {"kind": "photo", "width_over_height": round(width / height, 2)}


def _records(path: StrPath, kind: str, shape: type) -> Facts:
    records = [record for _, record in read_records(path, shape, kind)]
    return {
        "kind": kind,
        "records": len(records),
        "images": len({image_key(record.image_id) for record in records}),
        "repeated_rounds": len(records) - len({(image_key(record.image_id), record.round_id) for record in records}),
        "round_ids": describe_range([record.round_id for record in records]),
    }


def _model(path: StrPath) -> Facts:
    from dialoggraph.models.loading import read_model  # here, since PyTorch Geometric takes seconds to load

    return {"kind": "model", **read_model(path).describe()}
