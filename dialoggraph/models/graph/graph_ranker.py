"""The family of the graph network and the baselines that share its modules."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from torch import Tensor, nn
from torch_geometric.data import Batch

from dialoggraph.data.collate import Collator, moved
from dialoggraph.data.text.text_table import TextTable
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.hub import MINI_LM
from dialoggraph.models.base import pretrained_for
from dialoggraph.models.graph.network import Network
from dialoggraph.models.outputs import Output, Scored
from dialoggraph.models.ranking_model import RankingModel, scored
from dialoggraph.models.registry import Preset, register
from dialoggraph.models.settings import SMALL, SMALL_RANKER, ImageInput, ModelSettings
from dialoggraph.models.text_banks import CandidateBank, NodeBank
from dialoggraph.nn.text.cached_encoder import CachedEncoder
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.training.objective import Objective, TrainingData
from dialoggraph.training.objectives.graph_ranking import GraphObjective, GraphRecipe
from dialoggraph.training.recipes import ONE_CYCLE
from dialoggraph.vision.source import ImageSource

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
# Words that start from their co-occurrence are worth more than half of the epochs.
_COUNTED: dict[str, Any] = {"cooccurrence_start": True, "epochs": 4, "word_rate": 2}
# On a tenth of VisDial, more negatives and epochs pay, and the paper's 2 layers of 512 do not.
_LARGE: dict[str, Any] = {
    "word_size": 128,
    "hidden_size": 320,
    "layers": 1,
    "dropout": 0.25,
    "word_dropout": 0.2,
    "epochs": 6,
    "learning_rate": 4e-3,
    "word_rate": 2.5,
    "weight_decay": 0.25,
    "negative_share": 0.25,
}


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
        "plus": Preset(PLUS | _COUNTED | _LARGE, SMALL_PLUS | _COUNTED | {"negative_share": 0.08}),
        "pretrained": Preset(PLUS | {"pretrained": MINI_LM}, SMALL_PLUS),
        "paper": Preset({}, SMALL_RANKER),
        "lf": Preset({"fusion": "none", "reasoner": "joined", "readout": "concat"}, SMALL_RANKER),
        "lf-att": Preset({"fusion": "none", "reasoner": "joined", "readout": "attention"}, SMALL_RANKER),
        "hre": Preset({"fusion": "concat", "reasoner": "recurrent"}, SMALL_RANKER),
        "hrea": Preset({"fusion": "concat", "reasoner": "recurrent-attention"}, SMALL_RANKER),
        "mn": Preset({"fusion": "query", "reasoner": "memory"}, SMALL_RANKER),
        "mn-att": Preset({"fusion": "query", "reasoner": "memory", "readout": "attention"}, SMALL_RANKER),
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
        def encode(table: TextTable) -> Tensor:
            return self.text_encoder(moved(table, self.device)).vectors

        # Whole histories share no prefix between batches, and a bank holds no states of single words.
        shares = len(batches) > 1 and self.history_layout == "pairs" and self.settings.fusion != "word-coattention"
        nodes = NodeBank(collator, self.dataset(collator.corpus), batches, encode) if shares else None
        return partial(self._score_graphs, collator, CandidateBank(collator, self.task, batches, encode), nodes)

    def _score_graphs(self, collator: Collator, bank: CandidateBank, nodes: NodeBank | None, graphs: Batch) -> Scored:
        candidates, real = bank.take(graphs)
        batch = collator(graphs)
        graph = self.encode(batch.to(self.device), None if nodes is None else nodes.take(batch))
        inferred = self.infer(graph)
        return scored(graphs, real, Output(self.score(graph, inferred, candidates), inferred.alpha), inferred.attention)
