"""Batches of whole dialogs for the bots, and the A-Bot's objective."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from dialoggraph.data.collate import Collator
from dialoggraph.data.corpus import ABSENT, Corpus
from dialoggraph.data.images.features import Features
from dialoggraph.data.images.pool import Pool
from dialoggraph.data.turns import Turns
from dialoggraph.errors import InputError
from dialoggraph.models.bots.answerer import Answerer
from dialoggraph.training.objective import Objective, fingerprint
from dialoggraph.training.sampler import Share


class TurnBatch(NamedTuple):
    """A share's ``turns`` and ``images`` ``[G, C]``. The counts are the whole step's; a text's end counts as a word."""

    turns: Turns
    images: Tensor
    dialogs: int
    question_words: int
    answer_words: int


@dataclass(frozen=True, eq=False)
class TurnBatches:
    """Dialog d is about the row ``targets[d]`` of ``images``."""

    collator: Collator
    images: Tensor
    targets: np.ndarray

    def __call__(self, share: Share) -> TurnBatch:
        corpus = self.collator.corpus
        rounds = corpus.rounds_of(share.whole)
        said = (texts[texts != ABSENT] for texts in (corpus.question[rounds], corpus.answer[rounds]))
        words = (max(1, int((self.collator.tokens(texts).lengths + 1).sum())) for texts in said)
        images = self.images[self.targets[share.dialogs]]
        return TurnBatch(Turns.of(self.collator, share.dialogs), images, len(share.whole), *words)


class GenerationObjective(Objective):
    """The cross-entropy of each word of the answers, or of the questions. It needs no candidates."""

    def __init__(self, model: Answerer, corpus: Corpus, features: Features | None, fresh: bool = True) -> None:
        super().__init__()
        if model.task == "answer" and not corpus.answered.any():
            raise InputError.at(corpus.source, None, "no round has a true answer to predict")
        self.model, self.dialogs = model, corpus.by_image
        self.fingerprint = fingerprint(corpus, model.image_input)
        collator = model.collator(corpus, features)
        images, targets = collator.image_vectors(self.dialogs[:1]), np.zeros(len(corpus), int)
        if collator.features is not None:
            pool = Pool.of_dialogs(corpus, collator.features)
            images, targets = pool.vectors, pool.rows_of(corpus)
            if fresh:
                model.scale.fit(images)
        self.make_batch = TurnBatches(Collator(corpus, model.tokenizer), images, targets)

    @property
    def loss_weights(self) -> dict[str, float]:
        return {"word_loss": 1.0}

    def forward(self, batch: TurnBatch, epoch: int) -> dict[str, Tensor]:
        log_p = self.model.log_p(self.model(batch.turns, batch.images), batch.turns)
        return {
            "word_loss": -log_p.sum() / (batch.answer_words if self.model.task == "answer" else batch.question_words)
        }

    def save(self, folder: Path) -> None:
        self.model.save(folder)
