"""Evaluating only some rounds of each dialog, which a slow ranker may need."""

from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np

from dialoggraph.data.corpus import ABSENT, Candidates, Corpus, Task
from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.errors import InputError

RoundChoice = Literal["all", "annotated"] | Sequence[int]


def with_only_rounds(corpus: Corpus, task: Task, choice: RoundChoice, annotated: Collection[int]) -> Corpus:
    """Return the same dialogs, in which only the chosen rounds keep their candidates.

    Args:
        corpus: The dialogs, with their candidates.
        task: Which candidates are ranked.
        choice: "all", "annotated", or round numbers from 1.
        annotated: The rows of the rounds that have dense labels.
    """
    if isinstance(choice, str) and choice == "all":
        return corpus
    if isinstance(choice, str) and choice == "annotated":
        if not annotated:
            raise InputError('`rounds="annotated"` needs the annotations: pass `dense`')
        chosen = np.isin(np.arange(len(corpus.question)), list(annotated))
    else:
        numbers = np.asarray(choice)
        if numbers.ndim != 1 or numbers.dtype.kind not in "iu" or (numbers < 1).any():
            raise InputError(f'`rounds` must be "all", "annotated", or a list of round numbers from 1, not {choice!r}')
        chosen = np.isin(corpus.position + 1, numbers)
    candidates = corpus.candidates(task)
    options = candidates.options
    if not (options.lengths * chosen).any():
        raise InputError.at(corpus.source, None, f"no dialog has a round {choice} to rank")
    kept = Ragged(options.values[chosen[options.row_of_value]], pointers(options.lengths * chosen))
    return corpus.with_candidates(task, Candidates(kept, np.where(chosen, candidates.target, ABSENT)))
