"""Any scoring function as a ranker, so that other people's models can be evaluated under the same protocol."""

from annotationlib import Format
from collections.abc import Callable
from contextlib import suppress
from inspect import signature
from typing import Any

from dialoggraph.data.corpus import Corpus, Task
from dialoggraph.errors import InputError
from dialoggraph.models.ranker import Example, Ranker
from dialoggraph.vision.source import ImageSource

ScoringFunction = Callable[..., Any]


class FunctionRanker(Ranker):
    """Calls ``function(dialog, question, candidates)`` for each round, which returns a score for each candidate.

    Args:
        function: Its dialog holds only what was said before the round. If it has a parameter named ``photo``, that
            gets the dialog's photo as an upright RGB PIL image.
        task: What is ranked. In the question task, ``question`` is None.
    """

    def __init__(self, function: ScoringFunction, task: Task = "answer") -> None:
        self.function = function
        self.task = task
        self._photo = None
        with suppress(TypeError, ValueError):  # some built-in callables have no signature
            # Its annotations may name types that only a type checker imports.
            called = signature(getattr(function, "forward", function), annotation_format=Format.FORWARDREF)
            self._photo = called.parameters.get("photo")

    @property
    def name(self) -> str:
        """The function's name, or that of its class."""
        return getattr(self.function, "__name__", type(self.function).__name__)

    def log_unread(self, corpus: Corpus, images: ImageSource) -> None:
        """Refuse, before any work, dialogs whose photos the function needs and lacks."""
        if self._photo is not None and images.photos is not None:
            images.photos.check_covers(corpus)
        elif self._photo is not None and self._photo.default is self._photo.empty:
            raise InputError("the scoring function takes a photo: pass `images`")

    def score_example(self, example: Example) -> Any:
        """Return what the function returns for one round."""
        photo = {} if self._photo is None or example.images.photos is None else {"photo": example.photo}
        return self.function(example.dialog, example.question, example.candidates, **photo)
