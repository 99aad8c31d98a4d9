"""Train builtin:guess, from DATA/photos/train* and DATA/subset/objects_train.h5 alone.

A first model is trained without a fold of the training dialogs, on which the finder's few weights are then fitted.
The model that ships is trained on all of them, and is stored in fp16.
"""

import argparse
import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

import dialoggraph as dg
from benchmarks.find.labels import color_answers, object_answers
from benchmarks.find.tuning import first_look_settings, look_weights
from dialoggraph import hub
from dialoggraph.data.images.photos import open_photos
from dialoggraph.data.io.records import corpus_of_openings
from dialoggraph.data.io.tensor_files import read_metadata, read_tensors, write_tensors
from dialoggraph.models.finder.finder import Finder
from dialoggraph.models.folder import WEIGHTS
from dialoggraph.models.vlm.blip import BLIP_VQA

# The games that the first model never sees. Their pool is as large as the validation pool.
FOLD = 400
POOL = 731
LOOK_GAMES = 250
# Encoding the rounds is nearly all of the work, so the graph reads only the caption of the dialogs after these.
WITH_ROUNDS = 800


def trained(data: Path, part: slice, with_rounds: int = WITH_ROUNDS, **settings: Any) -> Finder:
    """A finder trained on a part of the training dialogs, whose probes also know COCO's labels."""
    everything = dg.read_dialogs(data / "photos/train.json.gz")
    corpus = everything[part]
    features = dg.open_features(data / "photos/siglip_train.h5")
    numbered = zip(range(len(everything))[part], corpus, strict=True)
    read = [dg.Dialog(d.caption, d.history if number < with_rounds else (), d.image_id) for number, d in numbered]
    with TemporaryDirectory() as out:
        options = {"preset": "find", "device": "cpu", "precision": "fp32"}
        model = dg.train(corpus_of_openings(read), out, features=features, **options, **settings)
    pool = dg.Pool.of_dialogs(corpus, features)
    objects = object_answers(corpus, data / "subset/objects_train.h5")
    rounds = [
        (row, *pair)
        for row, dialog, labels in zip(pool.rows_of(corpus).tolist(), corpus, objects, strict=True)
        for pair in (*dialog.history, *labels.items(), *color_answers(dialog))
    ]
    model.fit_probes(pool.vectors, rounds)
    return model


def fold(data: Path) -> tuple[dg.Corpus, dg.Pool]:
    """The games that settings are chosen on, and their pool."""
    corpus = dg.read_dialogs(data / "photos/train.json.gz")
    return corpus[:FOLD], dg.Pool.of_dialogs(corpus[:POOL], data / "photos/siglip_train.h5")


def save_in_fp16(model: Finder, out: Path) -> None:
    model.save(out, overwrite=True)
    halved = {name: tensor.half() for name, tensor in read_tensors(out / WEIGHTS).items()}
    write_tensors(out / WEIGHTS, halved, read_metadata(out / WEIGHTS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, default=Path("dialoggraph/models/builtin/guess"), metavar="DIR")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("dialoggraph").setLevel(logging.INFO)

    games, pool = fold(args.data)
    settings: dict[str, Any] = {"second_look": hub.reference(BLIP_VQA)}
    first = trained(args.data, slice(FOLD, None), **settings)
    settings |= first_look_settings(first, games, pool)
    first.settings = replace(first.settings, **settings)
    settings["look_weights"] = look_weights(first, games[:LOOK_GAMES], pool, open_photos(args.data / "photos/train"))
    print(settings)
    save_in_fp16(trained(args.data, slice(None), **settings), args.out)


if __name__ == "__main__":
    main()
