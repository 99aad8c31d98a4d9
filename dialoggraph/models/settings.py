"""What a model is made of. The defaults are the model of Zheng et al.

A model folder stores these, so a new setting's default must keep older models as they were.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from dialoggraph.errors import InputError

Size = Annotated[int, Meta(ge=1, le=8192)]
Share = Annotated[float, Meta(ge=0, lt=1)]


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    task: Literal["answer", "question", "guess"] = "answer"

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
    reasoner: Literal["em", "joined", "recurrent", "recurrent-attention", "memory", "hierarchical", "recap"] = "em"
    readout: Literal["state", "concat", "attention", "deep-attention"] = "state"
    history_mean: bool = False
    word_overlap: bool = False

    graph: Literal["learned", "constant"] = "learned"
    link: Literal["dot", "cued"] = "dot"
    em_steps: Annotated[int, Meta(ge=0, le=100)] = 3
    inner_steps: Annotated[int, Meta(ge=1, le=100)] = 1

    reads: Literal["both", "caption", "dialog"] = "both"
    asks: Literal["jointly", "apart", "never"] = "jointly"

    def __post_init__(self) -> None:
        allowed = self.reasoner in ("em", "hierarchical", "recap") if self.task == "guess" else self.reasoner != "recap"
        if not allowed:
            raise InputError(f"the {self.reasoner} reasoner does not serve the {self.task} task")
        if self.pretrained is not None and self.reasoner == "hierarchical":
            raise InputError("the hierarchical bots take no pretrained encoder")
        if self.fine_tune and self.task == "guess":
            raise InputError("a guesser's pretrained encoder is always frozen")
        if self.task == "guess" and self.reasoner == "em" and not self.em_steps:
            raise InputError("the graph guesser needs at least one EM step")

    @property
    def ranked(self) -> Literal["answer", "question"]:
        """Which texts the model ranks."""
        assert self.task != "guess"
        return self.task

    @property
    def is_bot(self) -> bool:
        """Whether the model reads a dialog turn by turn, rather than as graphs."""
        return self.reasoner in ("hierarchical", "recap")

    @property
    def encodes_candidates(self) -> bool:
        return self.task != "guess" and not self.is_bot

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
