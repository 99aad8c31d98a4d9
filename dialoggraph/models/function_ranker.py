"""Any scoring function as a ranker, so that other people's models can be evaluated under the same protocol."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from dialoggraph.data.corpus import Corpus, Task
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.images.features import Features
from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.data.rounds import Edges
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.ranker import Ranker, Scored

ScoringFunction = Callable[[Dialog, Any, list[str]], Any]


class FunctionRanker(Ranker):
    """Calls ``function(dialog, question, candidates)`` for each round, which returns a score for each candidate.

    The dialog holds only what was said before the round. In the question task, ``question`` is None.
    """

    def __init__(self, function: ScoringFunction, task: Task = "answer") -> None:
        self.function, self.task, self.image_input = function, task, None

    def score_rounds(
        self,
        corpus: Corpus,
        rounds: np.ndarray,
        features: Features | None = None,
        hardware: Hardware | None = None,
        edges: Edges = "query",
        cut: np.ndarray | None = None,
    ) -> Scored:
        texts = list(corpus.texts.raw)
        rows = [self._score(corpus, texts, round_) for round_ in tqdm(rounds, "scoring", disable=None, delay=1)]
        return Scored.alone(Ragged(np.concatenate(rows), pointers([len(row) for row in rows])))

    def _score(self, corpus: Corpus, texts: list[str], round_: int) -> np.ndarray:
        candidates = [texts[text] for text in corpus.candidates(self.task).options[round_].tolist()]
        question = texts[corpus.question[round_]] if self.task == "answer" else None
        count, given = len(candidates), self.function(corpus.before(round_), question, candidates)
        scores = np.array(given.detach().cpu().tolist() if torch.is_tensor(given) else given, float)
        if scores.shape != (count,):
            cause = f"the scoring function gave the shape {scores.shape} for {count} candidates"
            raise InputError.at(corpus.source, corpus.place(round_), cause)
        return scores
