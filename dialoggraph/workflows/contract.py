"""The checks that every model has to pass, built in or a user's own."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from dialoggraph.data.collate import moved
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.features import FeatureArrays
from dialoggraph.data.io.records import Record, Round, corpus_from_records
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.models.base import BaseModel
from dialoggraph.models.loading import read_model
from dialoggraph.training.objective import TrainingData
from dialoggraph.training.sampler import Share
from dialoggraph.vision.source import ImageSource
from dialoggraph.workflows.fit import training_mode
from dialoggraph.workflows.training.configuration import resolve

LENGTHS, OPTIONS, WIDTH = (2, 5, 3), 5, 6
WORDS = "is the a it dog cat red big on no yes there two man bus".split()
# The round that the checks watch: its dialog, its place there, and its row in the corpus.
DIALOG, PLACE, ROW = 1, 2, 4


def check_model(model: BaseModel | str, *, images: ImageSource | None = None, **settings: Any) -> None:
    """Run the contract checks on made-up dialogs, and raise an `AssertionError` that names each broken one.

    A model must score a round the same alone as in a batch, and whatever the order of its candidates. It must not
    read the truth or later rounds, and must read all that its ``reads`` claims. Its losses must be finite and
    reach its weights, and it must score the same after saving and loading.

    Args:
        model: A model, or the name of a preset or a registered model to build an untrained one from.
        images: The images 0, 1 and 2, for a model that random features will not do for.
        settings: With a name, any settings, such as ``link="cosine"``.
    """
    with training_mode(0):
        if isinstance(model, str):
            plan = resolve(model, True, **settings)
            built = plan.family.create(plan.settings, Tokenizer(WORDS), images or _random_features(WIDTH))
            recipe = plan.recipe
        else:
            built, recipe = model, resolve(model=model, **settings).recipe
        if images is None:
            images = ImageSource() if built.image_input is None else _random_features(built.image_input.width)
        trial = _Trial(built, recipe, _records(built.tokenizer.words[:50], seed=0), images)
        broken = [fault for check in _CHECKS if (fault := check(trial))]
    if broken:
        raise AssertionError(f"{built.name} breaks the contract: " + "; ".join(broken))


@dataclass(frozen=True, eq=False)
class _Trial:
    model: Any
    recipe: Any
    records: list[Record]
    images: ImageSource

    @property
    def corpus(self) -> Corpus:
        return corpus_from_records(self.records, "the made-up dialogs")

    def output(self, alone: bool = False) -> np.ndarray:
        """The watched round's scores, or the guess made before it."""
        model, corpus = self.model, self.corpus
        if model.task != "guess":
            rounds = np.array([ROW]) if alone else corpus.ranked_rounds(model.task)
            return model.score_rounds(corpus, rounds, self.images).scores[rounds.tolist().index(ROW)]
        dialogs = np.array([DIALOG]) if alone else np.arange(len(corpus))
        with model.evaluating():
            guesses = model.guesses(model.tokenize(corpus, dialogs), dialogs).cpu().numpy()
        return guesses[PLACE if alone else ROW + DIALOG]

    def with_round(self, place: int, **changes: Any) -> _Trial:
        records = deepcopy(self.records)
        for name, value in changes.items():
            setattr(records[DIALOG].dialog[place], name, value)
        return replace(self, records=records)

    def rewritten(self, *places: int) -> _Trial:
        records = deepcopy(self.records)
        others = _records(self.model.tokenizer.words[:50], seed=1)
        for place in places:
            records[DIALOG].dialog[place] = others[DIALOG].dialog[place]
        return replace(self, records=records)

    @property
    def watched(self) -> Any:
        return self.records[DIALOG].dialog[PLACE]


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(first, second, atol=1e-4, rtol=1e-4)


def _batching(trial: _Trial) -> str | None:
    if not np.isfinite(trial.output()).all():
        return "its output is not finite"
    return None if _same(trial.output(), trial.output(alone=True)) else "a round scores differently alone"


def _leaks(trial: _Trial) -> str | None:
    entry = trial.watched
    other = (entry.gt_index + 1) % OPTIONS
    changes = {"gt_index": other, "answer": entry.answer_options[other]}
    if trial.model.task != "answer":
        other = (entry.question_gt_index + 1) % OPTIONS
        changes |= {"question_gt_index": other, "question": entry.question_options[other]}
    changed = trial.rewritten(3, 4).with_round(PLACE, **changes)
    return None if _same(trial.output(), changed.output()) else "it reads the truth or a later round"


def _order(trial: _Trial) -> str | None:
    if trial.model.task == "guess":
        return None
    entry = trial.watched
    backwards = {"answer_options": entry.answer_options[::-1], "question_options": entry.question_options[::-1]}
    changed = trial.with_round(PLACE, gt_index=None, question_gt_index=None, **backwards)
    return None if _same(trial.output()[::-1], changed.output()) else "the order of the candidates changes their scores"


def _reading(trial: _Trial) -> str | None:
    entry = trial.watched
    other_image = deepcopy(trial.records)
    other_image[DIALOG].image_id = 0
    changed = {
        "question": trial.with_round(
            PLACE, question=entry.question_options[entry.question_gt_index - 1], question_gt_index=None
        ),
        "history": trial.rewritten(0, 1),
        "image": replace(trial, records=other_image),
    }
    # From a batch of one, in which nothing else can move the last digits.
    before = trial.output(alone=True)
    ignored = [name for name in sorted(trial.model.reads) if np.allclose(before, changed[name].output(True), 0, 1e-7)]
    return f"the {' and the '.join(ignored)} should change its output" if ignored else None


def _gradients(trial: _Trial) -> str | None:
    objective = trial.model.objective(TrainingData(trial.corpus, trial.images, fresh=False), trial.recipe)
    batch = objective.make_batch(Share(objective.examples, objective.examples, 0, 0))
    losses = objective(moved(batch, trial.model.device), 0)
    loss = torch.stack([weight * losses[name] for name, weight in objective.loss_weights.items()]).sum()
    trained = [parameter for parameter in objective.parameters() if parameter.requires_grad]
    found = torch.autograd.grad(loss, trained, allow_unused=True) if loss.requires_grad else ()
    gradients = [gradient for gradient in found if gradient is not None]
    sound = all(gradient.isfinite().all() for gradient in gradients) and any(gradient.any() for gradient in gradients)
    return None if sound else "its loss gives no finite gradient"


def _saving(trial: _Trial) -> str | None:
    with TemporaryDirectory() as scratch:
        trial.model.save(Path(scratch))
        loaded = replace(trial, model=read_model(scratch))
        return None if _same(trial.output(), loaded.output()) else "it scores differently after loading"


_CHECKS: tuple[Callable[[_Trial], str | None], ...] = (_batching, _leaks, _order, _reading, _gradients, _saving)


def _records(words: list[str], seed: int) -> list[Record]:
    rng = np.random.default_rng(seed)

    def texts() -> list[str]:
        return [" ".join(rng.choice(words, length + 1)) for length in rng.permutation(OPTIONS)]

    def round_(place: int) -> Round:
        answers, questions = texts(), texts()
        asked: dict[str, Any] = {"question_options": questions, "question_gt_index": 1} if place else {}
        return Round(questions[1], answers[2], answers, gt_index=2, **asked)

    return [Record(image, texts()[0], list(map(round_, range(count)))) for image, count in enumerate(LENGTHS)]


def _random_features(width: int) -> ImageSource:
    rng = np.random.default_rng(0)
    return ImageSource(FeatureArrays({image: rng.normal(size=(image + 2, width)) for image in range(len(LENGTHS))}))
