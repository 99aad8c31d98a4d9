"""The outcome of an evaluation: its metrics, their intervals, and tables by round."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dialoggraph.atomic import StrPath
from dialoggraph.data.candidates import CANDIDATES
from dialoggraph.data.corpus import ABSENT
from dialoggraph.data.text.texts import PRONOUNS
from dialoggraph.errors import InputError
from dialoggraph.evaluation.bootstrap import bootstrap_interval
from dialoggraph.evaluation.metrics import ndcg, rank_metrics
from dialoggraph.evaluation.submissions import RANKS, Submission
from dialoggraph.outputs import check_output

if TYPE_CHECKING:
    import pandas as pd


def describe_range(values: ArrayLike) -> str:
    """The range of some whole numbers in words, such as "5" or "2 to 7"."""
    numbers = np.asarray(values)
    low, high = numbers.min(), numbers.max()
    return str(low) if low == high else f"{low} to {high}"


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A submission held against the truth. ``evaluation["mrr"]`` is one of its `metrics`.

    Attributes:
        submission: The ranks, with the dialogs and candidates that they are for.
        relevance: For each round with dense labels, each option's relevance.
        structure_terms: For each measure of the inferred edges, each ranked round's term.
        inputs: The files and folders that were read, which `write_ranks` never replaces.
        protocol: How a pretrained model was asked, and which rounds were scored.
    """

    submission: Submission
    relevance: dict[int, np.ndarray] = field(default_factory=dict)
    structure_terms: dict[str, np.ndarray] = field(default_factory=dict)
    inputs: tuple[Path, ...] = ()
    protocol: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, metric: str) -> float:
        return self.metrics[metric]

    def __repr__(self) -> str:
        figures = ", ".join(f"{name}={round(value, 4)}" for name, value in self.metrics.items())
        return "\n".join([f"Evaluation({figures})", *self.notes])

    @property
    def notes(self) -> list[str]:
        """Sentences on what the metrics rest on: ties, an unusual number of candidates, and the reach of NDCG."""
        submission, lengths = self.submission, self.submission.ranks.lengths
        notes = []
        if submission.tied_rounds:
            notes.append(f"A tie decided {submission.tied_rounds} of {len(lengths)} rounds, by a seeded draw.")
        if (lengths != CANDIDATES).any():
            notes.append(f"Rounds have {describe_range(lengths)} candidates, not VisDial's {CANDIDATES}.")
        if self.relevance:
            covered = len(np.unique(submission.corpus.dialog_of[list(self.relevance)]))
            notes.append(f"NDCG covers {covered} of {len(submission.corpus)} dialogs.")
        return notes

    @cached_property
    def terms(self) -> dict[str, np.ndarray]:
        """Each ranked round's term of each metric; NaN where the round has no label for it."""
        submission, rounds = self.submission, self.submission.rounds
        ranks, target = submission.ranks, submission.corpus.candidates(submission.task).target[rounds]
        terms = rank_metrics(np.where(target == ABSENT, np.nan, ranks.values[ranks.ptr[:-1] + target]))
        terms["ndcg"] = np.full(len(rounds), np.nan)
        for round_, relevance in self.relevance.items():
            row = int(np.searchsorted(rounds, round_))
            terms["ndcg"][row] = ndcg(ranks[row], relevance)
        return {name: values for name, values in (terms | self.structure_terms).items() if not np.isnan(values).all()}

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Each metric that the labels allow, and how many rounds were ranked and had antecedent labels."""
        # Summed in a fixed order, so that the order of a file's records does not show in the last digit.
        metrics = {name: float(np.nanmean(np.sort(values))) for name, values in self.terms.items()}
        metrics["rounds"] = len(self.submission.ranks)
        if "antecedent_accuracy" in self.terms:
            metrics["antecedent_rounds"] = int(np.isfinite(self.terms["antecedent_accuracy"]).sum())
        return metrics

    @property
    def dialog_of_term(self) -> np.ndarray:
        """For each ranked round, a number for its dialog that does not depend on the order of the file."""
        corpus = self.submission.corpus
        return np.argsort(corpus.by_image)[corpus.dialog_of[self.submission.rounds]]

    def intervals(self, confidence: float = 0.95, seed: int = 0) -> pd.DataFrame:
        """A table with each metric's ``value``, and its ``low`` and ``high`` bounds from a bootstrap over dialogs.

        Args:
            confidence: The share of resamples that lie between the bounds.
            seed: Seeds the resampling.
        """
        import pandas as pd

        rows = {
            name: (self.metrics[name], *bootstrap_interval(values, self.dialog_of_term, confidence, seed))
            for name, values in self.terms.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=["value", "low", "high"])

    def table(self) -> pd.DataFrame:
        """A row for each ranked round: ``image_id``, ``round_id``, ``question``, ``pronoun``, ``best``, its terms."""
        import pandas as pd

        corpus, rounds, ranks = self.submission.corpus, self.submission.rounds, self.submission.ranks
        best = corpus.candidates(self.submission.task).options.values[ranks.values == 1]
        columns = {
            "image_id": [corpus.image_id(dialog) for dialog in corpus.dialog_of[rounds]],
            "round_id": corpus.position[rounds] + 1,
            "question": [corpus.texts[text] for text in corpus.question[rounds]],
            "pronoun": corpus.texts.containing(PRONOUNS)[corpus.question[rounds]],
            "best": [corpus.texts[text] for text in best],
        }
        return pd.DataFrame(columns | self.terms)

    def by(self, column: str) -> pd.DataFrame:
        """A table of the metrics for groups of rounds.

        Args:
            column: "round_id" groups by the round's number, and "pronoun" by whether the question has one.
        """
        if column not in ("round_id", "pronoun"):
            raise InputError(f"metrics can be broken down by round_id or pronoun, not by {column!r}")
        groups = self.table().groupby(column)
        return groups[list(self.terms)].mean().assign(rounds=groups.size())

    def write_ranks(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the file that EvalAI, `score` and `compare` read.

        Args:
            path: The file, which is packed if it ends in .gz or .zip. It may not be one of the evaluation's inputs.
            overwrite: Whether to replace an existing file that is not a ranks file.
        """
        check_output(path, RANKS, self.inputs, self.submission.corpus, overwrite=overwrite)
        self.submission.write(path)
