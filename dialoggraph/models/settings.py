"""What a model is made of. The defaults are the model of Zheng et al.

A model folder stores these, so a new setting's default must keep older models as they were.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from dialoggraph.models import registry
from dialoggraph.training.recipes import ONE_CYCLE, Share

Size = Annotated[int, Meta(ge=1, le=8192)]

# A model is of its preset whatever these are.
SIZES_AND_DROPOUT = frozenset({"word_size", "hidden_size", "layers", "dropout", "word_dropout"})
# The sizes and the schedule that suit a CPU, from which the presets' small forms start.
SMALL: dict[str, Any] = {
    "word_size": 128,
    "hidden_size": 256,
    "layers": 1,
    "dropout": 0.0,
    "word_dropout": 0.1,
    "epochs": 4,
    "learning_rate": 5e-3,
    **ONE_CYCLE,
}
SMALL_RANKER = SMALL | {"negative_share": 0.15}


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The settings that every model has. Subclass it to add your own; each needs a type and a default.

    Args:
        task: What the model ranks: an "answer", the next "question", or with "guess" the images.
        min_count: Words that are said less often in training are unknown.
    """

    task: Literal["answer", "question", "guess"] = "answer"
    min_count: Annotated[int, Meta(ge=1)] = 5

    def unused(self) -> dict[str, str]:
        """The family's settings that these values leave without effect, each with the reason."""
        return {}

    def required(self) -> dict[str, Any]:
        """The values that other settings need for these to work. A new model takes them, or is refused."""
        return {}


class LSTMSettings(Settings, frozen=True):
    word_size: Size = 300
    hidden_size: Size = 512
    layers: Annotated[int, Meta(ge=1, le=16)] = 2
    dropout: Share = 0.5
    word_dropout: Share = 0.0


class NetworkSettings(LSTMSettings, frozen=True):
    bag_of_words: bool = False
    pretrained: str | None = None
    readout: Literal["state", "concat", "attention", "deep-attention"] = "state"
    history_mean: bool = False
    graph: Literal["learned", "constant"] = "learned"
    link: str = "dot"
    em_steps: Annotated[int, Meta(ge=0, le=100)] = 3
    inner_steps: Annotated[int, Meta(ge=1, le=100)] = 1


class ModelSettings(NetworkSettings, frozen=True):
    """The settings of `dialoggraph.Model`. The reference lists them."""

    fine_tune: bool = False
    fusion: Literal["none", "query", "concat", "coattention", "word-coattention"] = "coattention"
    reasoner: str = "em"
    word_overlap: bool = False

    @property
    def reasoner_class(self) -> Any:
        return registry.find("reasoner", self.reasoner)

    @property
    def has_structure(self) -> bool:
        return self.reasoner_class.infers_edges and self.em_steps > 0

    @property
    def learns_links(self) -> bool:
        return self.has_structure and self.graph == "learned"

    def unused(self) -> dict[str, str]:
        names: list[str] = []
        if not self.reasoner_class.takes_link:
            names += "graph", "link", "em_steps", "inner_steps"
        if not self.reasoner_class.infers_edges:
            names += "history_mean", "edge_dropout", "link_weight", "entropy_weight"
        return dict.fromkeys(names, f"it applies to the EM graph, and the reasoner is {self.reasoner}")

    def required(self) -> dict[str, Any]:
        ignores_query = self.readout == "state" and not self.reasoner_class.reads_query
        return {"readout": "concat"} if ignores_query else {}


class ImageInput(Struct, frozen=True, forbid_unknown_fields=True):
    """The features that a model was trained on: their ``width``, and the ``extractor`` that made them, if known."""

    width: Annotated[int, Meta(ge=1)]
    extractor: str | None = None
    normalisation: Literal["l2"] = "l2"
