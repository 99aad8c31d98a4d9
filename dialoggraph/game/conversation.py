"""A dialog that grows round by round."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dialoggraph.data.dialog import Dialog
from dialoggraph.errors import InputError
from dialoggraph.models.outputs import Prediction
from dialoggraph.models.ranker import Ranker
from dialoggraph.models.structure import Structure
from dialoggraph.vision.source import ImageSource


class Conversation:
    """A live dialog, as `Ranker.converse` starts it. Its scores are those that the model gives `dialog` from scratch.

    Args:
        ranker: The model.
        dialog: What has been said so far.
        candidates: The texts to rank in every round, unless a call brings its own.
        image: As for `Ranker.answer`.
    """

    def __init__(self, ranker: Ranker, dialog: Dialog, candidates: Sequence[str] | None, image: Any = None) -> None:
        self.dialog = dialog
        self.candidates = candidates
        self._ranker = ranker
        self._image, _ = ImageSource.of_image(image, dialog.image_id)

    def answer(self, question: str, candidates: Sequence[str] | None = None) -> Prediction:
        """Rank answers, by default the conversation's own candidates. The dialog stays as it is."""
        return self._ranker.answer(self.dialog, question, self._or_own(candidates), self._image)

    def next_question(self, candidates: Sequence[str] | None = None) -> Prediction:
        """Rank next questions. The dialog stays as it is."""
        return self._ranker.next_question(self.dialog, self._or_own(candidates), self._image)

    def add(self, question: str, answer: str) -> None:
        """Add a round to the history."""
        self.dialog = replace(self.dialog, history=[*self.dialog.history, (question, answer)])

    def take_back(self) -> tuple[str, str]:
        """Remove the last round from the history, and return its question and answer."""
        if not self.dialog.history:
            raise InputError("there is no round to take back")
        *earlier, last = self.dialog.history
        self.dialog = replace(self.dialog, history=earlier)
        return last

    def correct(self, answer: str, round_id: int | None = None) -> None:
        """Replace the answer of a round, counted from 1; by default of the last. Later rounds stay as they are."""
        history = list(self.dialog.history)
        number = len(history) if round_id is None else round_id
        if not 1 <= number <= len(history):
            raise InputError(f"there is no round {number or 1} to correct: the dialog has {len(history)}")
        history[number - 1] = history[number - 1][0], answer
        self.dialog = replace(self.dialog, history=history)

    def ask(self, question: str) -> Prediction:
        """`answer`, and then `add` the round with the best answer."""
        prediction = self.answer(question)
        self.add(question, prediction.best)
        return prediction

    def last_structure(self) -> Structure:
        """The graph of the last round, with the answer that the dialog gives it."""
        if not self.dialog.history:
            raise InputError("nothing has been asked, so there is no structure")
        *earlier, (question, answer) = self.dialog.history
        structure = self._ranker.structure(replace(self.dialog, history=earlier), question, self._image)
        if structure is None:
            raise InputError("this model has no edges, so there is no structure")
        return replace(structure, prediction=answer)

    def _or_own(self, candidates: Sequence[str] | None) -> Sequence[str] | None:
        return self.candidates if candidates is None else candidates
