"""What a model, an ensemble and an outside scoring function have in common: they score rounds' candidates."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL.Image import Image
from scipy.special import softmax

from dialoggraph.data.corpus import Corpus, Task
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.images.features import FeatureArrays, Features
from dialoggraph.data.io.records import Record, Round, corpus_from_records
from dialoggraph.data.ragged import Ragged
from dialoggraph.data.rounds import Edges
from dialoggraph.errors import InputError
from dialoggraph.models.settings import ImageInput
from dialoggraph.models.structure import Structure
from dialoggraph.vision import load_extractor

if TYPE_CHECKING:
    import pandas as pd

    from dialoggraph.hardware import Hardware


class Scored(NamedTuple):
    """For each round: its candidates' ``scores``, its edges' ``weights`` as ``[edges, EM steps]``, and its
    query's ``attention`` over the image's regions. The last two are empty for a model without them.
    """

    scores: Ragged
    weights: Ragged
    attention: Ragged

    @classmethod
    def alone(cls, scores: Ragged) -> Scored:
        nothing = Ragged(np.zeros((0, 0)), np.zeros(len(scores) + 1, int))
        return cls(scores, nothing, nothing)

    @classmethod
    def join(cls, parts: Sequence[Scored]) -> Scored:
        return cls(*(Ragged.join(pieces) for pieces in zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Prediction:
    """``probabilities`` follow the order of ``candidates``. A model without edges has no ``structure``."""

    candidates: Sequence[str]
    probabilities: np.ndarray
    structure: Structure | None

    @property
    def best(self) -> str:
        return self.candidates[int(self.probabilities.argmax())]

    @property
    def ranking(self) -> pd.DataFrame:
        """``candidate`` and ``probability``, best first."""
        import pandas as pd

        table = pd.DataFrame({"candidate": self.candidates, "probability": self.probabilities})
        return table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)


_extractor = lru_cache(maxsize=1)(load_extractor)


class Ranker(ABC):
    task: Task
    image_input: ImageInput | None

    @abstractmethod
    def score_rounds(
        self,
        corpus: Corpus,
        rounds: np.ndarray,
        features: Features | None = None,
        hardware: Hardware | None = None,
        edges: Edges = "query",
        cut: np.ndarray | None = None,
    ) -> Scored:
        """Score the candidates of the given rounds; without ``hardware``, in fp32 where the model lies.

        ``cut`` names for each round a node whose edges out are removed, so that the others share its weight.
        """

    def answer(self, dialog: Dialog, question: str, candidates: Sequence[str] | None, image: Any = None) -> Prediction:
        """Rank answers to a question.

        ``image`` is the features, ``[C]`` or ``[regions, C]``, or a photo (a path or a PIL image) if the model
        knows its extractor. A text-only model ignores it.
        """
        return self._predict("answer", dialog, Round(checked_question(question), None, _texts(candidates)), image)

    def next_question(self, dialog: Dialog, candidates: Sequence[str] | None, image: Any = None) -> Prediction:
        """Rank questions to follow the dialog. ``image`` is as for `answer`."""
        options = _texts(candidates)
        # A round needs a question. Any will do, since this task never reads it.
        return self._predict("question", dialog, Round(options[0], question_options=options), image)

    def predict_round(
        self, corpus: Corpus, round_: int, features: Features | None = None, hardware: Hardware | None = None
    ) -> Prediction:
        """Rank the candidates of one round of a corpus, with the weights between all of its nodes."""
        scores, weights, _ = self.score_rounds(corpus, np.array([round_]), features, hardware, edges="all")
        candidates = [corpus.texts[text] for text in corpus.candidates(self.task).options[round_]]
        if not candidates:
            raise InputError.at(corpus.source, corpus.place(round_), f"it has no {self.task} candidates")
        question = corpus.texts[corpus.question[round_]] if self.task == "answer" else None
        best = candidates[scores[0].argmax()]
        structure = Structure.of_round(corpus.before(round_), question, weights[0], best) if weights[0].size else None
        return Prediction(candidates, softmax(scores[0].astype(float)), structure)

    def check_task(self, task: Task) -> None:
        if task != self.task:
            raise InputError(f"this model ranks {self.task}s; to rank {task}s, train one with --task {task}")

    def _predict(self, task: Task, dialog: Dialog, last: Round, image: Any) -> Prediction:
        self.check_task(task)
        return self.predict_round(one_round(dialog, last), len(dialog.history), self.features_of(image))

    def features_of(self, image: Any) -> Features | None:
        """A store that holds ``image``, as `answer` takes it, under the id 0."""
        if image is None or self.image_input is None:
            return None
        if isinstance(image, Features):
            return image
        if isinstance(image, str | os.PathLike | Image):
            if self.image_input.extractor is None:
                raise InputError("the model does not know what made its features: pass features, not a photo")
            image = _extractor(self.image_input.extractor)([image])[0]
        return FeatureArrays({0: image})


def one_round(dialog: Dialog, last: Round) -> Corpus:
    """The dialog with one more round, about the image 0."""
    record = Record(0, dialog.caption, [*(Round(*pair) for pair in dialog.history), last])
    return corpus_from_records([record], "the dialog")


def checked_question(question: str) -> str:
    if not isinstance(question, str):
        raise InputError(f"the question must be text, not {type(question).__name__}")
    return question


def _texts(candidates: Sequence[str] | None) -> list[str]:
    texts = [] if candidates is None or isinstance(candidates, str) else list(candidates)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError("candidates must be a list of one or more texts")
    return texts
