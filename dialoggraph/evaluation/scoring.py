"""Metrics from submission files: one alone, or two against each other."""

import os

import pandas as pd

from dialoggraph.atomic import StrPath
from dialoggraph.data.io.annotations import read_dense
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.errors import InputError
from dialoggraph.evaluation.bootstrap import bootstrap_interval
from dialoggraph.evaluation.results import Evaluation
from dialoggraph.evaluation.submissions import read_submission


def score(ranks: StrPath, dialogs: DialogSource, *, dense: StrPath | None = None) -> Evaluation:
    """Check a submission and hold it against the truth. For a test split, which has none, only check it."""
    corpus = read_dialogs(dialogs)
    submission = read_submission(ranks, corpus)
    return Evaluation(submission, {} if dense is None else read_dense(dense, corpus, submission.task))


def compare(
    a: StrPath | Evaluation,
    b: StrPath | Evaluation,
    dialogs: DialogSource | None = None,
    *,
    dense: StrPath | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """For each metric ``a``, ``b``, their ``difference`` (a - b), and its ``low`` and ``high`` bounds.

    The bootstrap is paired: each resample of the dialogs serves both sides. ``dialogs`` and ``dense`` are
    for sides that are submission files.
    """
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
