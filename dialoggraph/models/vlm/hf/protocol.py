"""The choices on which a language model's VisDial score depends, and which papers often leave out."""

from typing import Any, Literal

import msgspec

from dialoggraph.errors import InputError

PLAIN_PROMPT = "{image}{caption}\nQuestion: {question} Answer: {answer}\n"


class Protocol(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a model is asked.

    Attributes:
        prompt: "chat" for the model's chat template, or a text such as `PLAIN_PROMPT`. The lines from the one with
            ``{question}`` on are repeated for each round, and what follows ``{answer}`` is the end mark.
        instruction: A sentence that follows the caption in a chat prompt.
        sentences: Whether each text gets a capital and a full stop, as chat models write. VisDial's have neither.
        history: Whether the model reads "all" earlier rounds, "none", or those that a "graph" model's edges pick.
        history_model: That graph model.
        score: Whether a candidate's score is the "sum" of its tokens' log-probabilities, or their "mean".
        end_mark: Whether the mark that ends an answer is scored with it.
        tiles: Whether a model that can cut a photo into tiles does so. SmolVLM then does 17 times the work.
    """

    prompt: str = "chat"
    instruction: str = "Answer each question in a few words."
    sentences: bool = True
    history: Literal["all", "none", "graph"] = "all"
    history_model: str = "builtin:answer"
    score: Literal["sum", "mean"] = "mean"
    end_mark: bool = True
    tiles: bool = False

    def __post_init__(self) -> None:
        places = [self.prompt.find(name) for name in ("{question}", "{answer}")]
        if self.prompt != "chat" and not (0 <= places[0] < places[1] and self.prompt.count("{answer}") == 1):
            raise InputError('`prompt` must be "chat", or a text with {question} and then one {answer}')


def protocol_of(options: dict[str, Any]) -> Protocol:
    """Return the protocol with these fields, or raise an `InputError` that names the wrong one."""
    try:
        return msgspec.convert(options, Protocol)
    except msgspec.ValidationError as error:
        raise InputError(f"the protocol, which has {', '.join(Protocol.__struct_fields__)}: {error}") from None
