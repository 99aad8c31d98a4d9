"""A tiny finder, and folders of photos for it."""

import shutil

import numpy as np
from PIL import Image

import dialoggraph as dg
from tests.samples import TINY, WIDTH

QUESTIONS = ("is there a dog", "is there a cat", "is there a bus", "is there a person", "is it indoors")


def labelled_vectors(count, seed=0):
    """Image vectors, and their dialogs: the sign of entry q answers question q."""
    vectors = np.random.default_rng(seed).normal(size=(count, WIDTH))
    answers = np.where(vectors > 0, "yes", "no").tolist()
    rounds = [[*zip(QUESTIONS, said, strict=False), ("is the dog big", "it is red")] for said in answers]
    return vectors, [dg.Dialog("a red bus", history, row) for row, history in enumerate(rounds)]


def write_tiny_finder(folder, tiny_siglip, **settings):
    """Train a finder on a copy of `tiny_siglip` that can also read photos, and return its folder."""
    import transformers

    backbone = shutil.copytree(tiny_siglip, folder / "siglip")
    transformers.SiglipImageProcessor(size={"height": 16, "width": 16}).save_pretrained(backbone)
    vectors, dialogs = labelled_vectors(400)
    chosen = TINY | {"epochs": 1, "batch_size": 200, "sharpness": 2.0, "questions": QUESTIONS} | settings
    features = dict(enumerate(vectors))
    dg.train(dialogs, folder / "finder", features=features, preset="find", pretrained=str(backbone), **chosen)
    return folder / "finder"


def write_photo(path, seed, size=(40, 30)):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, 256, (2, 2, 3), np.uint8)
    Image.fromarray(pixels).resize(size).save(path)
    return path
