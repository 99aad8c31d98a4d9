"""Metrics from submission files: one alone, or two against each other."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from dialoggraph.atomic import StrPath
from dialoggraph.data.io.annotations import read_dense
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.errors import InputError
from dialoggraph.evaluation.bootstrap import bootstrap_interval
from dialoggraph.evaluation.results import Evaluation
from dialoggraph.evaluation.submissions import read_submission
from dialoggraph.outputs import paths_of

if TYPE_CHECKING:
    import pandas as pd


def score(ranks: StrPath, dialogs: DialogSource, *, dense: StrPath | None = None) -> Evaluation:
    """Check a ranks file and hold it against the truth. For a test split, which has none, only check it.

    Args:
        ranks: A file in EvalAI's layout.
        dialogs: The dialogs that it ranks.
        dense: Relevance annotations, for NDCG.
    """
    corpus = read_dialogs(dialogs)
    submission = read_submission(ranks, corpus)
    relevance = {} if dense is None else read_dense(dense, corpus, submission.task)
    return Evaluation(submission, relevance, inputs=paths_of(ranks, dense))


def compare(
    a: StrPath | Evaluation,
    b: StrPath | Evaluation,
    dialogs: DialogSource | None = None,
    *,
    dense: StrPath | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """A table with each metric of ``a`` and ``b``, their ``difference`` (a - b), and its ``low`` and ``high`` bounds.

    The bootstrap is paired: each resample of the dialogs serves both sides.

    Args:
        a, b: Two evaluations or ranks files, of the same candidates for the same rounds.
        dialogs: The dialogs, if a side is a file.
        dense: Relevance annotations for a side that is a file.
        confidence: The share of resamples that lie between the bounds.
        seed: Seeds the resampling.
    """
    import pandas as pd

    corpus = None if dialogs is None else read_dialogs(dialogs)

    def evaluated(side: StrPath | Evaluation) -> Evaluation:
        if isinstance(side, Evaluation):
            return side
        if corpus is None:
            raise InputError.at(side, None, "comparing submission files needs their dialogs")
        return score(side, corpus, dense=dense)

    first, second = evaluated(a), evaluated(b)
    if first.submission.ranked() != second.submission.ranked():
        names = (os.fspath(side) if isinstance(side, str | os.PathLike) else "an evaluation" for side in (a, b))
        raise InputError(f"{' and '.join(names)} do not rank the same candidates for the same rounds")
    rows = {}
    for name in (name for name in first.terms if name in second.terms):
        interval = bootstrap_interval(first.terms[name] - second.terms[name], first.dialog_of_term, confidence, seed)
        rows[name] = first[name], second[name], first[name] - second[name], *interval
    if not rows:
        raise InputError.at(first.submission.corpus.source, None, "it has no true answers to compare on")
    return pd.DataFrame.from_dict(rows, orient="index", columns=["a", "b", "difference", "low", "high"])
