"""A dialog that grows round by round."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dialoggraph.data.dialog import Dialog
from dialoggraph.models.ranker import Prediction, Ranker


class Conversation:
    """What `Model.converse` returns. Its scores are those that the model gives `dialog` from scratch."""

    def __init__(self, ranker: Ranker, caption: str, candidates: Sequence[str] | None, image: Any = None) -> None:
        self.dialog, self.candidates = Dialog(caption), candidates
        self._ranker, self._image = ranker, ranker.features_of(image)

    def answer(self, question: str, candidates: Sequence[str] | None = None) -> Prediction:
        """Rank answers, by default the conversation's own candidates. The dialog stays as it is."""
        return self._ranker.answer(self.dialog, question, self._or_own(candidates), self._image)

    def next_question(self, candidates: Sequence[str] | None = None) -> Prediction:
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
