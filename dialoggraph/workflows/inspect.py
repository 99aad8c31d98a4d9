"""What a file is, and what it holds."""

from pathlib import Path
from typing import Any

import h5py
import msgspec
import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import ABSENT, TASKS
from dialoggraph.data.images.feature_files import FeatureFile, open_hdf5, reporting_damage
from dialoggraph.data.images.image_ids import image_key
from dialoggraph.data.io.annotations import AntecedentRecord, DenseRecord
from dialoggraph.data.io.dialog_files import is_json_lines, read_dialogs
from dialoggraph.data.io.json_files import HDF5_MAGIC, decode, first_bytes, read_json_bytes, read_records
from dialoggraph.errors import InputError
from dialoggraph.evaluation.submissions import RanksRecord
from dialoggraph.models import folder

SAMPLED_IMAGES = 64
Facts = dict[str, Any]
_RECORD_KINDS = {
    "ranks": ("submission", RanksRecord),
    "gt_relevance": ("dense relevance", DenseRecord),
    "relevance": ("dense relevance", DenseRecord),
    "nodes": ("antecedent labels", AntecedentRecord),
}


def inspect(path: StrPath, feature_ids: StrPath | None = None) -> Facts:
    """Facts about dialogs, features, a params file, annotations, a submission or a model folder.

    The file goes through its usual reader, so a faulty one raises the error that using it would.
    """
    if Path(path).is_dir():
        return _model(path)
    if first_bytes(path).startswith(HDF5_MAGIC) or h5py.is_hdf5(path):
        return _features(path, feature_ids)
    if Path(path).suffix == ".safetensors" or Path(path).name in folder.FILES:
        return _model(Path(path).parent)
    keys = _top_keys(path)
    for key, (kind, shape) in _RECORD_KINDS.items():
        if key in keys and ("round_id" in keys or keys.keys().isdisjoint(("dialog", "data"))):
            return _records(path, kind, shape)
    if any(key.startswith("unique_img_") for key in keys):
        return {"kind": "image ids of a feature file (params)"} | {
            key: len(decode(raw, list, path, key)) for key, raw in keys.items() if key.startswith("unique_img_")
        }
    del keys  # they hold the whole file in memory
    return _dialogs(path)


def _top_keys(path: StrPath) -> dict[str, msgspec.Raw]:
    """The keys of a JSON object, or of a list's first record."""
    content = read_json_bytes(path)
    if is_json_lines(content):
        return {}
    top = decode(content, dict[str, msgspec.Raw] | list[msgspec.Raw], path)
    if not top:
        raise InputError.at(path, None, "it holds no records")
    return top if isinstance(top, dict) else decode(top[0], dict[str, msgspec.Raw], path, "record 1")


def _span(values: Any) -> str:
    low, high = np.min(values), np.max(values)
    return str(low) if low == high else f"{low} to {high}"


def _dialogs(path: StrPath) -> Facts:
    corpus = read_dialogs(path)
    facts: Facts = {
        "kind": "dialogs",
        "dialogs": len(corpus),
        "images": len(set(corpus.image_keys)),
        "rounds": len(corpus.question),
        "rounds_per_dialog": _span(np.diff(corpus.round_ptr)),
        "unanswered_rounds": int((corpus.answer == ABSENT).sum()),
        "distinct_words": len(corpus.texts.lexicon),
    }
    for task in TASKS:
        rounds = corpus.ranked_rounds(task)
        facts[f"rounds_with_{task}_candidates"] = len(rounds)
        if len(rounds):
            facts[f"{task}_candidates_per_round"] = _span(corpus.candidates(task).options.lengths[rounds])
    return facts | {"fingerprint": corpus.fingerprint()[:16]}


def _features(path: StrPath, ids: StrPath | None) -> Facts:
    with reporting_damage(path), open_hdf5(path) as file:
        datasets = {
            str(name): f"{item.dtype} {item.shape}" for name, item in file.items() if isinstance(item, h5py.Dataset)
        }
    facts: Facts = {"kind": "image features", "datasets": datasets}
    if ids is None and "features" not in datasets and any(name.startswith("images_") for name in datasets):
        return facts | {"ids": "by position: give the params JSON as --feature-ids"}
    store = FeatureFile(path, ids)
    keys = list(store.keys())
    sample = keys[:: len(keys) // SAMPLED_IMAGES + 1] if len(keys) > SAMPLED_IMAGES else keys
    for key in sample:
        store.read([key])
    return facts | {
        "images": len(keys),
        "regions": store.regions,
        "width": store.width,
        "extractor": store.extractor or "unknown",
        "images_checked_for_nan": len(sample),
    }


def _records(path: StrPath, kind: str, shape: type) -> Facts:
    records = [record for _, record in read_records(path, shape, kind)]
    return {
        "kind": kind,
        "records": len(records),
        "images": len({image_key(record.image_id) for record in records}),
        "repeated_rounds": len(records) - len({(image_key(record.image_id), record.round_id) for record in records}),
        "round_ids": _span([record.round_id for record in records]),
    }


def _model(path: StrPath) -> Facts:
    from dialoggraph.models.loading import read_model  # here, since PyTorch Geometric takes seconds to load

    model = read_model(path)
    return {
        "kind": "model",
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "words": len(model.tokenizer.words),
        "image": msgspec.to_builtins(model.image_input) or "text only",
        "settings": msgspec.to_builtins(model.settings),
    }
