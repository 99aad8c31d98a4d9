"""Training batches for ranking answers or questions."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch

from dialoggraph.data.collate import Collator, RoundBatch
from dialoggraph.data.corpus import ABSENT
from dialoggraph.data.dialog import MAX_ROUNDS
from dialoggraph.data.rounds import RoundDataset
from dialoggraph.data.text.pronouns import Rewrites
from dialoggraph.training.sampler import Share

# A text in more than this share of the candidate lists is in nearly every batch anyway, so keeping it is free.
COMMON = 0.02


def _draws(keys: np.ndarray, share: Share) -> np.ndarray:
    """A number in [0, 1] for each 64-bit key, which depends on the step but not on how the step is shared out."""
    factor, shift = np.random.default_rng([share.seed, share.step, 1]).integers(2**64, size=2, dtype=np.uint64)
    return (keys * (factor | np.uint64(1)) + shift) / 2**64


class RankingBatch(NamedTuple):
    """B rounds with K candidates and N nodes. Each ``*_scale`` is 1 over a count in the step's whole batch.

    Attributes:
        offset: ``[B, K]``: what to add to each score to make up for sampling.
        relevance: ``[B, K]``: dense relevance, summing to 1 in a labelled round and to 0 in others.
        antecedent: ``[N]``: whether the node is what its graph's rewritten question refers to.
    """

    rounds: RoundBatch
    offset: Tensor
    round_scale: Tensor
    relevance: Tensor
    dense_scale: float
    antecedent: Tensor
    link_scale: float


@dataclass(frozen=True, eq=False)
class RankingBatches:
    """Makes a `RankingBatch` from a share. Rounds with a rewritten question come a second time, after all others."""

    dataset: RoundDataset
    collator: Collator
    negative_share: float = 1.0
    relevance: dict[int, np.ndarray] = field(default_factory=dict)
    rewrites: Rewrites | None = None
    edge_dropout: float = 0.0

    def __call__(self, share: Share) -> RankingBatch:
        rounds, whole = self._rounds(share.examples), self._rounds(share.whole)
        rewritten = self._rewritten(rounds)
        graphs = self.dataset.graphs(np.concatenate([rounds, rewritten]))
        antecedent = np.zeros(graphs.num_nodes, bool)
        if self.rewrites is not None:
            ptr = graphs.ptr.numpy()[len(rounds) :]
            graphs.text.numpy()[ptr[1:] - 1] = self.rewrites.question[rewritten]
            nodes = self.rewrites.antecedents.take(rewritten)
            antecedent[ptr[nodes.row_of_value] + nodes.values] = True

        if self.edge_dropout:
            graphs.edge_index = graphs.edge_index[:, self._kept_edges(graphs, antecedent, share)]

        relevance = np.zeros(graphs.candidates.shape, np.float32)
        for row, round_ in enumerate(rounds.tolist()):
            if (values := self.relevance.get(round_)) is not None:
                relevance[row, : len(values)] = values / values.sum()
        offset = self._sample(graphs.candidates.numpy(), graphs.y.numpy(), share)
        round_scale = (np.arange(graphs.num_graphs) < len(rounds)) / len(whole)
        return RankingBatch(
            rounds=self.collator(graphs),
            offset=torch.from_numpy(offset),
            round_scale=torch.from_numpy(round_scale).float(),
            relevance=torch.from_numpy(relevance),
            dense_scale=1 / max(1, sum(round_ in self.relevance for round_ in whole.tolist())),
            antecedent=torch.from_numpy(antecedent),
            link_scale=1 / max(1, len(self._rewritten(whole))),
        )

    def _rounds(self, dialogs: np.ndarray) -> np.ndarray:
        corpus = self.dataset.corpus
        rounds = corpus.rounds_of(dialogs)
        return rounds[corpus.candidates(self.dataset.task).target[rounds] != ABSENT]

    def _rewritten(self, rounds: np.ndarray) -> np.ndarray:
        return rounds[:0] if self.rewrites is None else rounds[self.rewrites.question[rounds] != ABSENT]

    def _kept_edges(self, graphs: Batch, antecedent: np.ndarray, share: Share) -> Tensor:
        """Dropping edges teaches the model to answer without any one node. Antecedents always stay."""
        corpus, source = self.dataset.corpus, graphs.edge_index[0].numpy()
        graph = graphs.batch.numpy()[source]
        rounds, place = graphs.round.numpy()[graph], source - graphs.ptr.numpy()[graph]
        caption = corpus.texts.form[corpus.caption[corpus.dialog_of[rounds]]]
        keys = caption + (corpus.position[rounds] * (MAX_ROUNDS + 1) + place).astype(np.uint64)
        # Squared, because neighbouring keys would get evenly spaced draws.
        return torch.from_numpy(antecedent[source] | (_draws(keys * keys, share) >= self.edge_dropout))

    def _sample(self, candidates: np.ndarray, target: np.ndarray, share: Share) -> np.ndarray:
        """Turn all but a share q of the rare wrong candidates into padding, and return each candidate's offset.

        The draw is one for each text and step, so all rounds keep the same texts and few need encoding.
        Adding -log q to every rare candidate's score, the truth's too, gives the exact likelihood of the truth
        among the kept ones, so the best scores are the same as without sampling.
        """
        kept_share = self.negative_share
        if kept_share == 1 or self.relevance:
            return np.zeros(candidates.shape, np.float32)
        form = self.dataset.corpus.texts.form[candidates]
        rare = ~np.isin(form, self._common_forms)
        dropped = rare & (_draws(form, share) >= kept_share)
        dropped[np.arange(len(target)), target] = False
        candidates[dropped] = ABSENT
        return (rare * -np.log(kept_share)).astype(np.float32)

    @cached_property
    def _common_forms(self) -> np.ndarray:
        corpus = self.dataset.corpus
        sample = self._rounds(corpus.by_image[:: len(corpus) // 2000 + 1])
        options = corpus.candidates(self.dataset.task).options.take(sample).values
        forms, counts = np.unique(corpus.texts.form[options], return_counts=True)
        return forms[counts > COMMON * len(sample)]
