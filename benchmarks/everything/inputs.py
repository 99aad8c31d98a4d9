"""Generated files of the usual shape, and of one ten times as large that nothing was tuned to."""

import json
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from PIL import Image

from benchmarks.generated import zipf_texts

MODEL_DIALOGS, FILE_DIALOGS, PHOTOS = 192, 400, 16
REGIONS, WIDTH, OPTIONS = 10, 768, 100


class Shape(NamedTuple):
    """``shared`` of a round's 100 candidates are the same in every round. ``factor`` scales what is not a dialog."""

    rounds: int
    answer_words: float
    vocabulary: int
    shared: int
    factor: int


SHAPES = {"small": Shape(10, 3, 3_000, 50, 1), "large": Shape(50, 14, 30_000, 5, 10)}


def write_inputs(folder: Path, shape: Shape) -> None:
    rng = np.random.default_rng(0)
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    _write_dialogs(folder / "dialogs.json", rng, shape, MODEL_DIALOGS, candidates=True)
    _write_dialogs(folder / "many.json", rng, shape, FILE_DIALOGS, candidates=True)
    _write_dialogs(folder / "bare.json", rng, shape, FILE_DIALOGS, candidates=False)
    _write_ranks(folder / "ranks.json", rng, shape)
    (folder / "all-words.yaml").write_text("min_count: 1\n")
    with h5py.File(folder / "features.h5", "w") as file:
        file["image_id"] = np.arange(MODEL_DIALOGS * shape.factor)
        file["features"] = rng.normal(size=(MODEL_DIALOGS * shape.factor, REGIONS, WIDTH)).astype(np.float32)
    for image in range(PHOTOS * shape.factor):
        _write_photo(folder / "photos" / f"{image}.jpg", rng, (640, 480))
    _write_photo(folder / "one.jpg", rng, (640, 480) if shape.factor == 1 else (4000, 3000))


def _write_photo(path: Path, rng: np.random.Generator, size: tuple[int, int]) -> None:
    blots = Image.fromarray(rng.integers(256, size=(12, 16, 3), dtype=np.uint8))
    blots.resize(size, Image.Resampling.BICUBIC).save(path)


def _write_ranks(path: Path, rng: np.random.Generator, shape: Shape) -> None:
    records = [
        {"image_id": image, "round_id": number + 1, "ranks": (rng.permutation(OPTIONS) + 1).tolist()}
        for image in range(FILE_DIALOGS)
        for number in range(shape.rounds)
    ]
    path.write_text(json.dumps(records))


def _write_dialogs(path: Path, rng: np.random.Generator, shape: Shape, count: int, candidates: bool) -> None:
    total = count * shape.rounds
    questions, answers, captions = (
        zipf_texts(rng, number, words, shape.vocabulary, exponent=1.1)
        for number, words in ((total, 6), (2 * total + OPTIONS, shape.answer_words), (count, 10))
    )
    rounds = []
    for number in range(total):
        options = [*range(shape.shared), *rng.integers(shape.shared, len(answers), OPTIONS - shape.shared).tolist()]
        truth = int(rng.integers(OPTIONS))
        ranked = {"answer_options": options, "gt_index": truth} if candidates else {}
        rounds.append({"question": number, "answer": options[truth], **ranked})
    dialogs = [
        {"image_id": image, "caption": caption, "dialog": rounds[image * shape.rounds : (image + 1) * shape.rounds]}
        for image, caption in enumerate(captions)
    ]
    path.write_text(json.dumps({"data": {"questions": questions, "answers": answers, "dialogs": dialogs}}))
