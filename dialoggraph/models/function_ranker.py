"""Any scoring function as a ranker, so that other people's models can be evaluated under the same protocol."""

from collections.abc import Callable
from typing import Any

from dialoggraph.data.corpus import Task
from dialoggraph.data.dialog import Dialog
from dialoggraph.models.ranker import Example, Ranker

ScoringFunction = Callable[[Dialog, Any, list[str]], Any]


class FunctionRanker(Ranker):
    """Calls ``function(dialog, question, candidates)`` for each round, which returns a score for each candidate.

    The dialog holds only what was said before the round. In the question task, ``question`` is None.
    """

    def __init__(self, function: ScoringFunction, task: Task = "answer") -> None:
        self.function = function
        self.task = task

    def score_example(self, example: Example) -> Any:
        return self.function(example.dialog, example.question, example.candidates)
