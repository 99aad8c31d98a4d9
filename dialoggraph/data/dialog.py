"""One dialog as plain text."""

from collections.abc import Sequence
from dataclasses import dataclass

from dialoggraph.errors import InputError

MAX_ROUNDS = 200


@dataclass(frozen=True)
class Dialog:
    """A caption and the (question, answer) pairs so far."""

    caption: str
    history: Sequence[tuple[str, str]] = ()
    image_id: int | str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.caption, str):
            raise InputError(f"the caption must be text, not {type(self.caption).__name__}")
        pairs = list(self.history)
        for number, pair in enumerate(pairs, 1):
            if not (isinstance(pair, tuple | list) and len(pair) == 2 and all(isinstance(t, str) for t in pair)):
                raise InputError(f"round {number} of the history is not a (question, answer) pair of texts")
        if len(pairs) > MAX_ROUNDS:
            raise InputError(f"the history has {len(pairs)} rounds; the limit is {MAX_ROUNDS}")
        object.__setattr__(self, "history", [tuple(pair) for pair in pairs])
