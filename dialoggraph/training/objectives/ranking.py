"""The objective for ranking answers or questions."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dialoggraph.data.candidates import build_candidates
from dialoggraph.data.corpus import ABSENT, Corpus
from dialoggraph.data.images.features import Features
from dialoggraph.data.text.passages import Passages
from dialoggraph.data.text.pronouns import Rewrites, rewrite_with_pronouns
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.graph.graph_ranker import Model
from dialoggraph.nn.text.sentence_cache import sentence_vectors
from dialoggraph.training.objective import Objective, fingerprint
from dialoggraph.training.objectives.ranking_batches import RankingBatch, RankingBatches
from dialoggraph.training.recipes import TrainingSettings

log = logging.getLogger(__name__)


class RankingObjective(Objective):
    """Cross-entropy with the true candidate, and where they apply:

    - ``dense_loss``: cross-entropy with the normalised dense relevance of a round's candidates;
    - ``link_loss``: once a question's noun is replaced by a pronoun, cross-entropy of the edges into the query
      with the earlier nodes that say the noun;
    - ``entropy_loss``: the entropy of the edges into the query, faded in over two epochs so that the links
      do not settle on their first guess.
    """

    def __init__(
        self,
        model: Model,
        corpus: Corpus,
        features: Features | None,
        settings: TrainingSettings,
        relevance: dict[int, np.ndarray] | None = None,
        hardware: Hardware | None = None,
    ) -> None:
        super().__init__()
        self.model = model
        model.checked_features(features, corpus.source)  # before the slow work
        corpus = build_candidates(corpus, model.task)
        self.dialogs = _usable_dialogs(corpus, model, relevance)
        targets = corpus.candidates(model.task).target[corpus.rounds_of(self.dialogs)]
        self.fingerprint = fingerprint(corpus, model.image_input, targets.tobytes())

        self._weights = {"ranking_loss": 1.0}
        if relevance:
            self._weights = {"ranking_loss": 1 - settings.dense_weight, "dense_loss": settings.dense_weight}
        rewrites = None
        if settings.entropy_weight and model.settings.learns_links:
            self._weights["entropy_loss"] = settings.entropy_weight
        if settings.link_weight and model.settings.learns_links and model.task == "answer":
            self._weights["link_loss"] = settings.link_weight
            texts, rewrites = rewrite_with_pronouns(corpus)
            corpus = replace(corpus, texts=texts)
        collator, encoder = model.collator(corpus, features), model.pretrained_encoder
        collator.wide = hardware is not None and hardware.device.type != "cpu"
        if encoder is not None and not encoder.fine_tune and model.settings.reasoner != "joined":
            collator.sentence_vectors = sentence_vectors(encoder, corpus, _read(corpus, model, rewrites), hardware)
        self.make_batch = RankingBatches(model.dataset(corpus), collator, settings, relevance or {}, rewrites)

    @property
    def loss_weights(self) -> dict[str, float]:
        return self._weights

    def forward(self, batch: RankingBatch, epoch: int) -> dict[str, Tensor]:
        graphs = batch.rounds.graphs
        scores, alpha = self.model(batch.rounds)
        log_p = (scores + batch.offset).log_softmax(dim=1)
        losses = {"ranking_loss": -(log_p.gather(1, graphs.y.unsqueeze(1)).squeeze(1) * batch.round_scale).sum()}
        if "dense_loss" in self._weights:
            labelled = log_p.masked_fill(batch.relevance == 0, 0)
            losses["dense_loss"] = -(labelled * batch.relevance).sum() * batch.dense_scale
        if self._weights.keys() & {"link_loss", "entropy_loss"}:
            losses |= _edge_losses(batch, alpha.mean(dim=0), fade=min(1, epoch / 2))
        return losses

    def save(self, folder: Path) -> None:
        self.model.save(folder)


def _edge_losses(batch: RankingBatch, weight: Tensor, fade: float) -> dict[str, Tensor]:
    graphs = batch.rounds.graphs
    source = graphs.edge_index[0]
    wanted, graph = batch.antecedent[source].float(), graphs.batch[source]
    count = wanted.new_zeros(len(graphs.y)).index_add(0, graph, wanted).clamp_min(1)
    log_weight = weight.clamp_min(torch.finfo(weight.dtype).tiny).log()
    return {
        "link_loss": -(log_weight * wanted / count[graph]).sum() * batch.link_scale,
        "entropy_loss": -(weight * log_weight * batch.round_scale[graph]).sum() * fade,
    }


def _read(corpus: Corpus, model: Model, rewrites: Rewrites | None) -> np.ndarray:
    """The passages that training reads. A slice of a corpus still has all the texts of the whole."""
    used = np.zeros(len(corpus.texts) + 1, bool)  # the spare last entry takes ABSENT
    used[corpus.question] = used[corpus.candidates(model.task).options.values] = True
    if rewrites is not None:
        used[rewrites.question] = True
    return np.concatenate([np.flatnonzero(used[:-1]), Passages(corpus).observed(np.arange(len(corpus)))])


def _usable_dialogs(corpus: Corpus, model: Model, relevance: dict[int, np.ndarray] | None) -> np.ndarray:
    has_truth = corpus.candidates(model.task).target != ABSENT
    rounds = [round_ for round_ in relevance if has_truth[round_]] if relevance else has_truth
    dialogs = corpus.by_image[np.isin(corpus.by_image, corpus.dialog_of[rounds])]
    lack = "dense relevance and a true answer" if relevance else f"a true {model.task} to predict"
    if not len(dialogs):
        raise InputError.at(corpus.source, None, f"no round has {lack}")
    if len(dialogs) < len(corpus):
        log.warning("%s: training on the %d of %d dialogs that have %s", corpus.source, len(dialogs), len(corpus), lack)
    return dialogs
