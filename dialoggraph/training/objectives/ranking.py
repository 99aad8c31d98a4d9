"""The objective for ranking answers or questions."""

from __future__ import annotations

import logging
from hashlib import sha256
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from msgspec import Meta
from torch import Tensor

from dialoggraph.data.candidates import build_candidates
from dialoggraph.data.corpus import ABSENT, Corpus, Task
from dialoggraph.data.io.annotations import read_dense
from dialoggraph.errors import InputError
from dialoggraph.training.objective import DialogObjective, TrainingData, fingerprint
from dialoggraph.training.objectives.ranking_batches import RankingBatch, RankingBatches
from dialoggraph.training.recipes import WordRecipe

if TYPE_CHECKING:
    from dialoggraph.models.ranking_model import RankingModel

ORDINARY_CANDIDATES = 1000

log = logging.getLogger(__name__)


class RankingRecipe(WordRecipe, frozen=True):
    """The training settings of a model that learns from candidates.

    Args:
        negative_share: The share of the rare wrong candidates that a step keeps.
        dense_weight: With relevance annotations, their loss's share of the whole.
    """

    negative_share: Annotated[float, Meta(gt=0, le=1)] = 1.0
    dense_weight: Annotated[float, Meta(ge=0, le=1)] = 0.9


class RankingObjective(DialogObjective):
    """Cross-entropy with the true candidate and, where there is dense relevance, with that too.

    To add a loss, give it a weight in ``loss_weights`` and return it from `losses`.

    Args:
        model: The model to train.
        data: The dialogs, which get built candidates where they have none.
        recipe: The model's recipe.
    """

    make_batch: RankingBatches

    def __init__(self, model: RankingModel, data: TrainingData, recipe: RankingRecipe) -> None:
        super().__init__(model, data, recipe)
        self.model = model
        model.checked_features(data.images, data.corpus.source)  # before the slow work
        relevance = {} if data.dense is None else read_dense(data.dense, data.corpus, model.task)
        corpus = build_candidates(data.corpus, model.task)
        self.examples = self._usable_dialogs(corpus, relevance)
        self._describe(corpus, model.task, relevance)
        self.loss_weights = {"ranking_loss": 1.0}
        if relevance:
            self.loss_weights = {"ranking_loss": 1 - recipe.dense_weight, "dense_loss": recipe.dense_weight}
        self.make_batch = self._batches(corpus, data, recipe, relevance)

    def forward(self, batch: RankingBatch, epoch: int) -> dict[str, Tensor]:
        return self.losses(batch, self.model.outputs(batch.rounds), epoch)

    def losses(self, batch: RankingBatch, output: Any, epoch: int) -> dict[str, Tensor]:
        """The named losses, from the model's ``output.scores`` ``[B, K]``.

        Multiply a round's own term by ``batch.round_scale`` ``[B]`` and add them up, to get the step's mean.
        """
        truth = batch.rounds.graphs.y.unsqueeze(1)
        log_p = (output.scores + batch.offset).log_softmax(dim=1)
        losses = {"ranking_loss": -(log_p.gather(1, truth).squeeze(1) * batch.round_scale).sum()}
        if "dense_loss" in self.loss_weights:
            labelled = log_p.masked_fill(batch.relevance == 0, 0)
            losses["dense_loss"] = -(labelled * batch.relevance).sum() * batch.dense_scale
        return losses

    def _batches(
        self, corpus: Corpus, data: TrainingData, recipe: Any, relevance: dict[int, np.ndarray]
    ) -> RankingBatches:
        collator = self.model.collator(corpus, data.images, data.hardware)
        return RankingBatches(self.model.dataset(corpus), collator, recipe.negative_share, relevance)

    def _usable_dialogs(self, corpus: Corpus, relevance: dict[int, np.ndarray]) -> np.ndarray:
        has_truth = corpus.candidates(self.model.task).target != ABSENT
        rounds = [round_ for round_ in relevance if has_truth[round_]] if relevance else has_truth
        dialogs = corpus.by_image[np.isin(corpus.by_image, corpus.dialog_of[rounds])]
        lack = "dense relevance and a true answer" if relevance else f"a true {self.model.task} to predict"
        if not len(dialogs):
            raise InputError.at(corpus.source, None, f"no round has {lack}")
        if len(dialogs) < len(corpus):
            message = "%s: training on the %d of %d dialogs that have %s"
            log.warning(message, corpus.source, len(dialogs), len(corpus), lack)
        return dialogs

    def _describe(self, corpus: Corpus, task: Task, relevance: dict[int, np.ndarray]) -> None:
        """Set the digests that resuming checks, and the dialogs' cost."""
        candidates, rounds = corpus.candidates(task), corpus.rounds_of(self.examples)
        self.fingerprint = fingerprint(corpus, self.model, candidates.target[rounds].tobytes())
        labels = sha256()
        for row in np.flatnonzero(np.isin(rounds, list(relevance))):
            labels.update(row.tobytes() + relevance[rounds[row]].tobytes())
        self.digests = {"candidates": candidates_digest(corpus, task), "dense labels": labels.hexdigest()}
        # A pass pads every round to its longest list of candidates.
        padded = np.maximum.reduceat(candidates.options.lengths, corpus.round_ptr[:-1]) * np.diff(corpus.round_ptr)
        assert self.cost is not None
        self.cost = np.maximum(self.cost, padded / ORDINARY_CANDIDATES)


def candidates_digest(corpus: Corpus, task: Task) -> str:
    """A digest of every round's candidates, which the order of the dialogs does not change."""
    digest, options = sha256(), corpus.candidates(task).options
    rounds = corpus.rounds_of(corpus.by_image)
    for part in np.array_split(rounds, len(rounds) // 10_000 + 1):
        taken = options.take(part)
        digest.update(corpus.texts.form[taken.values].tobytes() + taken.ptr.tobytes())
    return digest.hexdigest()
