"""The objectives for guessing images: contrastive for the graph guesser, regression for the bots."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dialoggraph.data.collate import Collator, RoundBatch
from dialoggraph.data.rounds import CAPTION, guess_graphs
from dialoggraph.data.turns import Turns
from dialoggraph.training import recipes
from dialoggraph.training.objective import DialogObjective, TrainingData
from dialoggraph.training.objectives.generation import TurnBatch, TurnBatches, turn_cost
from dialoggraph.training.recipes import WordRecipe
from dialoggraph.training.sampler import Share

if TYPE_CHECKING:
    from dialoggraph.models.bots.questioner import DialogStates, Questioner
    from dialoggraph.models.graph.graph_guesser import GraphGuesser
    from dialoggraph.models.guesser import Guesser

NEGATIVES = 4096


class ContrastiveRecipe(WordRecipe, frozen=True):
    caption_dropout: recipes.Share = 0.0


class RegressionRecipe(WordRecipe, frozen=True):
    guess_weight: recipes.Weight = 1000.0
    guess_every: recipes.Count = 1


class GuesserObjective(DialogObjective):
    """Reads every training image's vector once. A fresh model takes its scales from them."""

    def __init__(self, model: Guesser, data: TrainingData, recipe: WordRecipe) -> None:
        super().__init__(model, data, recipe)
        self.guesser = model
        pool = model.pool_for(data.corpus, data.images)
        self._images = pool.vectors
        self._targets = pool.rows_of(data.corpus)
        self._tokenized = model.tokenize(data.corpus, self.examples, data.hardware)
        if data.fresh:
            model.fit_scales(self._images, self._tokenized)


class ContrastBatch(NamedTuple):
    """Graph b should pick the row ``target[b]`` of ``images``. ``scale`` is 1 over the step's number of graphs."""

    rounds: RoundBatch
    images: Tensor
    target: Tensor
    scale: float


@dataclass(frozen=True, eq=False)
class _ContrastBatches:
    collator: Collator
    images: Tensor
    targets: np.ndarray
    caption_dropout: float

    def __call__(self, share: Share) -> ContrastBatch:
        corpus, rng = self.collator.corpus, np.random.default_rng([share.seed, share.step, 2])
        drawn = rng.choice(len(self.images), min(NEGATIVES, len(self.images)), replace=False)
        rows = np.union1d(drawn, self.targets[share.whole])
        dialog, pairs = corpus.stages_of(share.examples)
        graphs = guess_graphs(corpus, dialog, pairs)

        without_caption = np.isin(dialog, share.whole[rng.random(len(share.whole)) < self.caption_dropout])
        cut = (graphs.node_type == CAPTION) & torch.from_numpy(without_caption & (pairs > 0))[graphs.batch]
        graphs.edge_index = graphs.edge_index[:, ~cut[graphs.edge_index[0]]]
        target = torch.from_numpy(np.searchsorted(rows, self.targets[dialog]))
        scale = 1 / int((corpus.answered[share.whole] + 1).sum())
        return ContrastBatch(self.collator(graphs), self.images[rows], target, scale)


class ContrastiveObjective(GuesserObjective):
    """After every round, cross-entropy of the true image among the step's and up to 4,096 other training images.

    The logits are cosines, times a learned factor. Some dialogs lose the caption's edge, so that the pairs have to
    find the image alone.
    """

    def __init__(self, model: GraphGuesser, data: TrainingData, recipe: ContrastiveRecipe) -> None:
        super().__init__(model, data, recipe)
        self.loss_weights = {"guess_loss": 1.0}
        self.sharpness = nn.Parameter(torch.zeros(()))
        self._first_factor = 30.0 if model.aligned is None else 80.0
        self.make_batch = _ContrastBatches(self._tokenized, self._images, self._targets, recipe.caption_dropout)

    def forward(self, batch: ContrastBatch, epoch: int) -> dict[str, Tensor]:
        guesses = F.normalize(self.guesser(batch.rounds)[0]) * self._first_factor * (5 * self.sharpness).exp()
        with torch.autocast(guesses.device.type, enabled=False):
            return {
                "guess_loss": F.cross_entropy(guesses @ batch.images.T, batch.target, reduction="sum") * batch.scale
            }


class RegressionObjective(GuesserObjective):
    """The questions' cross-entropy for each word, and in every n-th epoch the guess's mean squared error.

    Q-Bot guesses after every round, and ReCap only after the last.
    """

    guesser: Questioner

    def __init__(self, model: Questioner, data: TrainingData, recipe: RegressionRecipe) -> None:
        super().__init__(model, data, recipe)
        self.loss_weights = {"guess_loss": recipe.guess_weight} | ({"question_loss": 1.0} if model.decoder else {})
        self.cost = turn_cost(data.corpus)
        self._guess_every = 1 if model.decoder is None else recipe.guess_every
        self.make_batch = TurnBatches(self._tokenized, self._images, self._targets)

    def frozen_parameters(self, epoch: int) -> set[nn.Parameter]:
        only_guessing = self.guesser.regression, *self.guesser.encoders[:-1]
        return {p for part in only_guessing for p in part.parameters()} if epoch % self._guess_every else set()

    def forward(self, batch: TurnBatch, epoch: int) -> dict[str, Tensor]:
        encoded = self.guesser(batch.turns)
        with torch.set_grad_enabled(epoch % self._guess_every == 0):
            losses = {"guess_loss": squared_error(self.guesser, encoded, batch.turns, batch.images) / batch.dialogs}
        if self.guesser.decoder is not None:
            losses["question_loss"] = -self.guesser.question_log_p(encoded, batch.turns).sum() / batch.question_words
        return losses


def squared_error(model: Questioner, encoded: DialogStates, turns: Turns, images: Tensor) -> Tensor:
    """The sum over the dialogs of each one's mean squared error."""
    answered = turns.answered.sum(dim=1, keepdim=True)
    if model.settings.reasoner == "recap":
        states = encoded.guessing.gather(1, answered.unsqueeze(2).expand(-1, 1, encoded.guessing.size(2)))
        weight = torch.ones_like(answered)
    else:
        states = encoded.guessing
        weight = (torch.arange(states.size(1), device=states.device) <= answered) / (answered + 1)
    errors = (model.regress(states) - images.unsqueeze(1)).square().mean(dim=2)
    return (errors * weight).sum()
