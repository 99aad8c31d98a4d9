"""The ranking objective with the losses that shape a graph's edges."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.text.passages import Passages
from dialoggraph.data.text.pronouns import Rewrites, rewrite_with_pronouns
from dialoggraph.data.text.texts import Texts
from dialoggraph.nn.text.sentence_cache import sentence_vectors
from dialoggraph.training.objective import TrainingData
from dialoggraph.training.objectives.ranking import RankingObjective, RankingRecipe
from dialoggraph.training.objectives.ranking_batches import RankingBatch, RankingBatches
from dialoggraph.training.recipes import Share, Weight

if TYPE_CHECKING:
    from dialoggraph.models.graph.graph_ranker import Model


class GraphRecipe(RankingRecipe, frozen=True):
    pretrained_rate: Annotated[float, Meta(gt=0, le=1)] = 0.02
    edge_dropout: Share = 0.0
    link_weight: Weight = 0.0
    entropy_weight: Weight = 0.0
    cooccurrence_start: bool = False


class GraphObjective(RankingObjective):
    """The ranking losses and, where the model learns its links, two more.

    - ``link_loss``: once a question's noun is replaced by a pronoun, cross-entropy of the edges into the query
      with the earlier nodes that say the noun.
    - ``entropy_loss``: the entropy of the edges into the query, faded in over two epochs so that the links
      do not settle on their first guess.
    """

    model: Model

    def _batches(
        self, corpus: Corpus, data: TrainingData, recipe: GraphRecipe, relevance: dict[int, np.ndarray]
    ) -> RankingBatches:
        model, rewrites = self.model, None
        if recipe.entropy_weight and model.settings.learns_links:
            self.loss_weights["entropy_loss"] = recipe.entropy_weight
        if recipe.link_weight and model.settings.learns_links and model.task == "answer":
            self.loss_weights["link_loss"] = recipe.link_weight
            texts, rewrites = self._rewrites(corpus)
            corpus = replace(corpus, texts=texts)
        batches = super()._batches(corpus, data, recipe, relevance)
        collator, encoder = batches.collator, model.pretrained_encoder
        if encoder is not None and not encoder.fine_tune and model.history_layout == "pairs":
            vectors = sentence_vectors(encoder, corpus, self._passages(corpus, rewrites), data.hardware)
            collator = replace(collator, sentence_vectors=vectors)
        return replace(batches, collator=collator, rewrites=rewrites, edge_dropout=recipe.edge_dropout)

    def losses(self, batch: RankingBatch, output: Any, epoch: int) -> dict[str, Tensor]:
        losses = super().losses(batch, output, epoch)
        if self.loss_weights.keys() & {"link_loss", "entropy_loss"}:
            losses |= _edge_losses(batch, output.alpha.mean(dim=0), fade=min(1, epoch / 2))
        return losses

    def _rewrites(self, corpus: Corpus) -> tuple[Texts, Rewrites]:
        """The questions whose antecedents the links learn."""
        return rewrite_with_pronouns(corpus)

    def _passages(self, corpus: Corpus, rewrites: Rewrites | None) -> np.ndarray:
        """Those that training reads. A slice of a corpus still has all the texts of the whole."""
        used = np.zeros(len(corpus.texts) + 1, bool)  # the spare last entry takes ABSENT
        used[corpus.question] = used[corpus.candidates(self.model.task).options.values] = True
        if rewrites is not None:
            used[rewrites.question] = True
        return np.concatenate([np.flatnonzero(used[:-1]), Passages(corpus).observed(np.arange(len(corpus)))])


def _edge_losses(batch: RankingBatch, weight: Tensor, fade: float) -> dict[str, Tensor]:
    graphs = batch.rounds.graphs
    source = graphs.edge_index[0]
    graph = graphs.batch[source]
    wanted = batch.antecedent[source].float()
    count = wanted.new_zeros(len(graphs.y)).index_add(0, graph, wanted).clamp_min(1)
    log_weight = weight.clamp_min(torch.finfo(weight.dtype).tiny).log()
    return {
        "link_loss": -(log_weight * wanted / count[graph]).sum() * batch.link_scale,
        "entropy_loss": -(weight * log_weight * batch.round_scale[graph]).sum() * fade,
    }
