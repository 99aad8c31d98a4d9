"""Batches of whole dialogs for the bots, and the A-Bot's objective."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from dialoggraph.data.corpus import ABSENT, Corpus
from dialoggraph.data.images.pool import Pool
from dialoggraph.data.text.tokenized import TokenizedCorpus
from dialoggraph.data.turns import Turns
from dialoggraph.errors import InputError
from dialoggraph.training.objective import DialogObjective, TrainingData
from dialoggraph.training.recipes import WordRecipe
from dialoggraph.training.sampler import Share

if TYPE_CHECKING:
    from dialoggraph.models.bots.answerer import Answerer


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

    tokenized: TokenizedCorpus
    images: Tensor
    targets: np.ndarray

    def __call__(self, share: Share) -> TurnBatch:
        corpus = self.tokenized.corpus
        rounds = corpus.rounds_of(share.whole)
        said = (texts[texts != ABSENT] for texts in (corpus.question[rounds], corpus.answer[rounds]))
        words = (max(1, int((self.tokenized.tokens(texts).lengths + 1).sum())) for texts in said)
        images = self.images[self.targets[share.examples]]
        return TurnBatch(Turns.of(self.tokenized, share.examples), images, len(share.whole), *words)


class GenerationObjective(DialogObjective):
    """The cross-entropy of each word of the answers, or of the questions. It needs no candidates."""

    def __init__(self, model: Answerer, data: TrainingData, recipe: WordRecipe) -> None:
        super().__init__(model, data, recipe)
        corpus = data.corpus
        if model.task == "answer" and not corpus.answered.any():
            raise InputError.at(corpus.source, None, "no round has a true answer to predict")
        self.model = model
        self.loss_weights = {"word_loss": 1.0}
        self.cost = turn_cost(corpus)
        images, targets = torch.empty(1, 0), np.zeros(len(corpus), int)
        if (features := model.checked_features(data.images, corpus.source)) is not None:
            pool = Pool.of_dialogs(corpus, features)
            images, targets = pool.vectors, pool.rows_of(corpus)
            if data.fresh:
                model.scale.fit(images)
        self.make_batch = TurnBatches(TokenizedCorpus(corpus, model.tokenizer), images, targets)

    def forward(self, batch: TurnBatch, epoch: int) -> dict[str, Tensor]:
        log_p = self.model.log_p(self.model(batch.turns, batch.images), batch.turns)
        return {
            "word_loss": -log_p.sum() / (batch.answer_words if self.model.task == "answer" else batch.question_words)
        }


def turn_cost(corpus: Corpus) -> np.ndarray:
    """``[D]``: a bot's memory grows with the number of rounds, not with its square."""
    return np.diff(corpus.round_ptr) / 10
