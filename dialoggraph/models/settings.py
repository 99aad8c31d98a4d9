"""What a model is made of. The defaults are the model of Zheng et al.

A model folder stores these, so a new setting's default must keep older models as they were.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Size = Annotated[int, Meta(ge=1, le=8192)]
Share = Annotated[float, Meta(ge=0, lt=1)]


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    task: Literal["answer", "question"] = "answer"

    min_count: Annotated[int, Meta(ge=1)] = 5
    word_size: Size = 300
    hidden_size: Size = 512
    layers: Annotated[int, Meta(ge=1, le=16)] = 2
    bag_of_words: bool = False
    pretrained: str | None = None
    fine_tune: bool = False
    dropout: Share = 0.5
    word_dropout: Share = 0.0

    fusion: Literal["none", "query", "concat", "coattention", "word-coattention"] = "coattention"
    reasoner: Literal["em", "joined", "recurrent", "recurrent-attention", "memory"] = "em"
    readout: Literal["state", "concat", "attention", "deep-attention"] = "state"
    history_mean: bool = False
    word_overlap: bool = False

    graph: Literal["learned", "constant"] = "learned"
    link: Literal["dot", "cued"] = "dot"
    em_steps: Annotated[int, Meta(ge=0, le=100)] = 3
    inner_steps: Annotated[int, Meta(ge=1, le=100)] = 1

    @property
    def has_structure(self) -> bool:
        return self.reasoner == "em" and self.em_steps > 0

    @property
    def learns_links(self) -> bool:
        return self.has_structure and self.graph == "learned"


class ImageInput(Struct, frozen=True, forbid_unknown_fields=True):
    """The features that a model was trained on."""

    width: Annotated[int, Meta(ge=1)]
    extractor: str | None = None
    normalisation: Literal["l2"] = "l2"
