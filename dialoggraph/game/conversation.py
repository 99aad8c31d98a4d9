"""A dialog that grows round by round."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dialoggraph.data.dialog import Dialog
from dialoggraph.models.outputs import Prediction
from dialoggraph.models.ranker import Ranker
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

    def ask(self, question: str) -> Prediction:
        """`answer`, and then `add` the round with the best answer."""
        prediction = self.answer(question)
        self.add(question, prediction.best)
        return prediction

    def _or_own(self, candidates: Sequence[str] | None) -> Sequence[str] | None:
        return self.candidates if candidates is None else candidates
