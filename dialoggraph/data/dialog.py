"""One dialog as plain text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dialoggraph.errors import InputError

MAX_ROUNDS = 200


class RoundOptions(NamedTuple):
    """The candidates of one round, under the keys that files give them.

    Attributes:
        answer_options: The candidate answers, if there are any.
        gt_index: The true answer's position among them. If it is None, the answer is found by its words.
        question_options, question_gt_index: The same for the round's question.
    """

    answer_options: Sequence[str] | None = None
    gt_index: int | None = None
    question_options: Sequence[str] | None = None
    question_gt_index: int | None = None


@dataclass(frozen=True)
class Dialog:
    """What has been said about an image. Two dialogs are equal if their first three fields are.

    Args:
        caption: A description of the image. It may be left out.
        history: The (question, answer) pairs so far.
        image_id: The image's number or file name.
        unanswered: A last question that has no answer, as in a test split.
        options: The candidates of each round from the first on, those of the unanswered one last. A corpus fills
            in these two, so that a list of its dialogs is ranked as the corpus is. Scoring a question reads neither.
    """

    caption: str = ""
    history: Sequence[tuple[str, str]] = ()
    image_id: int | str | None = None
    unanswered: str | None = field(default=None, compare=False, repr=False, kw_only=True)
    options: Sequence[RoundOptions] = field(default=(), compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if self.caption is None:
            object.__setattr__(self, "caption", "")
        if not isinstance(self.caption, str):
            raise InputError(f"the caption must be text, not {type(self.caption).__name__}")
        pairs = list(self.history)
        for number, pair in enumerate(pairs, 1):
            if not (isinstance(pair, tuple | list) and len(pair) == 2 and all(isinstance(t, str) for t in pair)):
                raise InputError(f"round {number} of the history is not a (question, answer) pair of texts")
        if len(pairs) > MAX_ROUNDS:
            raise InputError(f"the history has {len(pairs)} rounds; the limit is {MAX_ROUNDS}")
        object.__setattr__(self, "history", [tuple(pair) for pair in pairs])
        if len(self.options) > len(pairs) + (self.unanswered is not None):
            # `dataclasses.replace` has cut the history, and what followed it goes too.
            object.__setattr__(self, "options", self.options[: len(pairs)])
            object.__setattr__(self, "unanswered", None)
