"""Small inputs that many tests share."""

import json
import random

import numpy as np
import torch

import dialoggraph as dg
from dialoggraph.data import Tokenizer
from dialoggraph.models.settings import ImageInput
from dialoggraph.training.objective import TrainingData
from dialoggraph.workflows.training.configuration import resolve

TINY = {"small": True, "word_size": 8, "hidden_size": 12, "batch_size": 8, "epochs": 2, "min_count": 1}
WORDS = "is the a it dog cat red big on no yes there two man bus".split()
WIDTH = 6


def sentence(rng, longest=5):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, longest)))


def random_records(lengths, options=5, seed=0, longest=5):
    """Dialogs in the v0.5 layout, which spells every text out, with candidates for both tasks."""
    rng = random.Random(seed)

    def round_(number):
        answers, questions = ([sentence(rng, longest) for _ in range(options)] for _ in range(2))
        answer, question = rng.randrange(options), rng.randrange(options)
        entry = {"question": questions[question], "answer": answers[answer], "options": answers, "gt_index": answer}
        return entry | ({"question_options": questions, "question_gt_index": question} if number else {})

    return [
        {"image_id": 100 + image, "caption": sentence(rng, 2 * longest), "dialog": [round_(t) for t in range(length)]}
        for image, length in enumerate(lengths)
    ]


def random_dialogs(lengths, seed=0):
    return [
        dg.Dialog(record["caption"], [(r["question"], r["answer"]) for r in record["dialog"]], record["image_id"])
        for record in random_records(lengths, seed=seed)
    ]


def write_json(path, content):
    path.write_text(json.dumps(content))
    return path


def random_features(records, seed=0):
    rng = np.random.default_rng(seed)
    return dg.open_features({r["image_id"]: rng.normal(size=(rng.integers(1, 5), WIDTH)) for r in records})


def untrained(preset="paper", images=True, tokenizer=None, **settings):
    torch.manual_seed(0)
    plan = resolve(preset, **{"word_size": 8, "hidden_size": 12} | settings)
    return plan.family(plan.settings, tokenizer or Tokenizer(WORDS[:-1]), ImageInput(WIDTH) if images else None).eval()


def objective_of(model, corpus, features=None, dense=None, **recipe):
    return model.objective(TrainingData(corpus, dg.ImageSource.of(features), dense), model.Recipe(**recipe))


def whole_batch(model, corpus, features):
    return model.collator(corpus, features)(list(model.dataset(corpus)))
