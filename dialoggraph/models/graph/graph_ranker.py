"""The family of the graph network and the baselines that share its modules."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn
from torch_geometric.data import Batch

from dialoggraph.data.collate import Collator, moved
from dialoggraph.data.ragged import Ragged
from dialoggraph.data.text.tokenizer import PAD, Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.models.base import pretrained_for
from dialoggraph.models.graph.network import Network
from dialoggraph.models.outputs import Output, Scored
from dialoggraph.models.ranking_model import RankingModel, scored
from dialoggraph.models.registry import Preset, register
from dialoggraph.models.settings import SMALL, ImageInput, ModelSettings
from dialoggraph.nn.reasoners import EncodedCandidates
from dialoggraph.nn.text.cached_encoder import CachedEncoder
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.training.objective import Objective, TrainingData
from dialoggraph.training.objectives.graph_ranking import GraphObjective, GraphRecipe
from dialoggraph.training.recipes import ONE_CYCLE
from dialoggraph.vision.source import ImageSource

TEXTS_AT_ONCE = 4096

PLUS: dict[str, Any] = {
    "bag_of_words": True,
    "fusion": "none",
    "readout": "deep-attention",
    "word_overlap": True,
    "link": "cued",
    "history_mean": True,
    "link_weight": 0.3,
    "entropy_weight": 0.05,
    "edge_dropout": 0.15,
    "dropout": 0.2,
    **ONE_CYCLE,
}
SMALL_PLUS = SMALL | {"epochs": 8, "dropout": 0.2, "word_dropout": 0.2, "weight_decay": 0.15, "negative_share": 0.1}
_SMALL = SMALL | {"negative_share": 0.15}


@register("graph")
class Model(Network, RankingModel):
    """Ranks answers or next questions by encoding a round as a graph, inferring its query and scoring the candidates.

    Args:
        settings: The architecture, as ``Model.Settings``.
        tokenizer: The vocabulary.
        image_input: The kind of features that the model reads, or None for a text-only model.
        sentence_encoder: The encoder that ``settings.pretrained`` names, if it is loaded already.
    """

    Settings: ClassVar[Any] = ModelSettings
    Recipe: ClassVar[Any] = GraphRecipe
    presets: ClassVar[dict[str, Preset]] = {
        "plus": Preset(PLUS, SMALL_PLUS),
        "pretrained": Preset(PLUS | {"pretrained": "sentence-transformers/all-MiniLM-L6-v2"}, SMALL_PLUS),
        "paper": Preset({}, _SMALL),
        "lf": Preset({"fusion": "none", "reasoner": "joined", "readout": "concat"}, _SMALL),
        "lf-att": Preset({"fusion": "none", "reasoner": "joined", "readout": "attention"}, _SMALL),
        "hre": Preset({"fusion": "concat", "reasoner": "recurrent"}, _SMALL),
        "hrea": Preset({"fusion": "concat", "reasoner": "recurrent-attention"}, _SMALL),
        "mn": Preset({"fusion": "query", "reasoner": "memory"}, _SMALL),
        "mn-att": Preset({"fusion": "query", "reasoner": "memory", "readout": "attention"}, _SMALL),
    }

    def __init__(
        self,
        settings: ModelSettings,
        tokenizer: Tokenizer,
        image_input: ImageInput | None = None,
        sentence_encoder: SentenceEncoder | None = None,
    ) -> None:
        RankingModel.__init__(self, settings, tokenizer, image_input)
        encoder = sentence_encoder or pretrained_for(settings, settings.fine_tune)
        self.add_modules(settings, len(tokenizer), image_input.width if image_input else None, encoder)
        self.history_layout = settings.reasoner_class.history

    @classmethod
    def create(cls, settings: ModelSettings, tokenizer: Tokenizer, images: ImageSource) -> Self:
        if images.features is not None and settings.fusion == "none" and settings.readout == "state":
            raise InputError("with fusion none and readout state, nothing would use the image features")
        if settings.fine_tune and settings.pretrained is None:
            raise InputError("`fine_tune` needs a `pretrained` encoder")
        model = super().create(settings, tokenizer, images)
        model.text_encoder.start_embeddings(tokenizer.words)
        return model

    def objective(self, data: TrainingData, recipe: GraphRecipe) -> Objective:
        return GraphObjective(self, data, recipe)

    @property
    def reads(self) -> set[str]:
        return super().reads - (set() if self.settings.em_steps else {"history"})

    def rate_factors(self, recipe: GraphRecipe) -> dict[nn.Parameter, float]:
        pretrained = () if self.pretrained_encoder is None else self.pretrained_encoder.parameters()
        return super().rate_factors(recipe) | dict.fromkeys(pretrained, recipe.pretrained_rate)

    def for_conversation(self) -> Self:
        twin = copy(self)
        twin._modules = self._modules | {"text_encoder": CachedEncoder(self.text_encoder)}
        return twin

    def batch_scorer(self, collator: Collator, batches: list[np.ndarray]) -> Callable[[Batch], Scored]:
        return partial(self._score_graphs, collator, self._encode_candidates(collator, batches))

    def _score_graphs(self, collator: Collator, bank: EncodedCandidates, graphs: Batch) -> Scored:
        texts = graphs.candidates
        graphs.candidates = texts[:, :0]  # they are encoded already
        real = texts >= 0
        used, row = bank.row[texts[real]].unique(return_inverse=True)
        rows = torch.full_like(texts, -1).masked_scatter(real, row)
        candidates = moved(EncodedCandidates(bank.vectors[used], bank.tokens[used], rows), self.device)
        graph = self.encode(collator(graphs).to(self.device))
        inferred = self.infer(graph)
        return scored(graphs, real, Output(self.score(graph, inferred, candidates), inferred.alpha), inferred.attention)

    def _encode_candidates(self, collator: Collator, batches: list[np.ndarray]) -> EncodedCandidates:
        """Every candidate of all batches, encoded once. Here ``row`` has one entry for each text of the corpus."""
        options = collator.corpus.candidates(self.task).options
        used = np.zeros(len(collator.corpus.texts), bool)
        for rounds in batches:
            used[options.take(rounds).values] = True
        # Sorted, so that texts with a common prefix fall into the same table.
        tokens, position = np.unique(collator.tokens(np.flatnonzero(used)).padded(PAD), axis=0, return_inverse=True)
        vectors = []
        for start in range(0, len(tokens), TEXTS_AT_ONCE):
            part = tokens[start : start + TEXTS_AT_ONCE]
            table, rows = collator.table_of(Ragged.from_padded(part, part != PAD))
            vectors.append(self.text_encoder(moved(table, self.device)).vectors[rows])
        row = np.zeros(len(used), np.int64)
        row[used] = position.ravel()
        return EncodedCandidates(torch.cat(vectors), torch.from_numpy(tokens), torch.from_numpy(row))
