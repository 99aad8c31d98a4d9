"""Evaluating after each epoch, and noticing that a resumed run has other inputs."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

from dialoggraph.data.corpus import TASKS, Corpus
from dialoggraph.errors import InputError
from dialoggraph.evaluation.evaluator import evaluate_texts
from dialoggraph.evaluation.games import Games
from dialoggraph.evaluation.guessing import guess_all
from dialoggraph.evaluation.submissions import ready_to_rank
from dialoggraph.game.self_play import SelfPlay
from dialoggraph.hardware import Hardware
from dialoggraph.models.base import BaseModel
from dialoggraph.training.objectives.ranking import candidates_digest
from dialoggraph.vision.source import ImageSource

IMAGES_AT_ONCE = 64
Validation = Callable[[], dict[str, float]]


def validation_for(model: Any, partner: Any, corpus: Corpus, images: ImageSource, hardware: Hardware) -> Validation:
    """Whatever is wrong with the dialogs or the features is refused now, not after an epoch.

    ``partner`` is the answerer in a game, or None.
    """
    if (features := model.checked_features(images, corpus.source)) is not None:
        features.check_covers(corpus)
        ids = list(corpus.image_ids)
        for start in range(0, len(ids), IMAGES_AT_ONCE):
            features.read(ids[start : start + IMAGES_AT_ONCE])
    if partner is not None:
        play = SelfPlay(model, partner, model.pool_for(corpus, images))
        return lambda: _last_round(play(corpus, hardware))
    return _OF_TASK.get(model.task, _of_texts)(model, corpus, images, hardware)


def _of_texts(model: Any, corpus: Corpus, images: ImageSource, hardware: Hardware) -> Validation:
    corpus, _ = ready_to_rank(corpus, model.task)
    if (corpus.candidates(model.task).target < 0).all():
        raise InputError.at(corpus.source, None, "it has no true answers to validate on")

    def validate() -> dict[str, float]:
        result = evaluate_texts(model, corpus, images, hardware)
        return {name: result[name] for name in result.terms}

    return validate


def _of_images(model: Any, corpus: Corpus, images: ImageSource, hardware: Hardware) -> Validation:
    pool = model.pool_for(corpus, images)
    return lambda: _last_round(guess_all(model, corpus, pool, hardware))


_OF_TASK = {"guess": _of_images}


def _last_round(games: Games) -> dict[str, float]:
    return {name: games[name][-1] for name in ("mpr", "r1", "r5", "r10", "median_rank")}


def input_digests(role: str, model: BaseModel, corpus: Corpus, images: ImageSource) -> dict[str, str]:
    """Digests for a checkpoint, under names that start with ``role``. The objective covers the training dialogs."""
    digests = {}
    if role:
        given = (candidates_digest(corpus, task) for task in TASKS)
        digests[f"{role}dialogs"] = " ".join([corpus.fingerprint(), *given])
    if (features := model.checked_features(images, corpus.source)) is not None:
        features.check_covers(corpus)
        digests[f"{role}features"] = features.digest(corpus.image_ids)
    elif (photos := images.photos) is not None and "image" in model.reads:
        contents = sorted(photos.digest(name) for name in corpus.image_ids if name in photos)
        digests[f"{role}photos"] = sha256(" ".join(contents).encode()).hexdigest()
    return digests
