"""Rankings in EvalAI's layout: ``[{image_id, round_id, ranks}]``."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Literal

import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.candidates import build_candidates, lacks_candidates
from dialoggraph.data.corpus import ABSENT, Corpus, Task
from dialoggraph.data.images.image_ids import image_key
from dialoggraph.data.io.annotations import RoundRecord, locate
from dialoggraph.data.io.json_files import read_records, write_records
from dialoggraph.data.io.packed_files import is_archive_of_several
from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.data.text.normalise import NEWEST_RULES
from dialoggraph.data.ties import count_decided, rank_rounds
from dialoggraph.errors import InputError
from dialoggraph.outputs import Kind

log = logging.getLogger(__name__)


class RanksRecord(RoundRecord, omit_defaults=True):
    """One round's ranks. The other keys are written only where EvalAI's own task and candidates do not apply.

    Attributes:
        ranks: Each option's rank, from 1 for the best.
        task: Whether answers or next questions were ranked.
        built_candidates: Whether the evaluation built the candidates, so that a reader must build them again.
        candidates_digest: A digest of the round's candidates, if they were built at any time.
    """

    ranks: list[int]
    task: Literal["answer", "question"] = "answer"
    built_candidates: bool = False
    candidates_digest: str | None = None

    def fault(self) -> str | None:
        """Why the ranks are no permutation of 1 to their number, or None."""
        count, ordered = len(self.ranks), sorted(self.ranks)
        if ordered == list(range(1, count + 1)):
            return None
        if ordered == list(range(count)):
            return f"the ranks are 0-based; they must run from 1 to {count}"
        return f"the ranks are not a permutation of 1 to {count}"


def _holds_ranks(path: StrPath) -> bool:
    return not is_archive_of_several(path) and bool(next(read_records(path, RanksRecord, "rankings")))


RANKS = Kind("a ranks file", _holds_ranks)


@dataclass(frozen=True, eq=False)
class Submission:
    """A ranking of every round that has candidates.

    Attributes:
        corpus: The dialogs, with the candidates that were ranked.
        task: Whether answers or next questions were ranked.
        ranks: A row for each of `rounds`, with each option's rank.
        built_candidates: Whether candidates had to be built for the ranking.
        tied_rounds: In how many rounds a draw decided the truth's rank. It is None if the scores are not known.
    """

    corpus: Corpus
    task: Task
    ranks: Ragged
    built_candidates: bool
    tied_rounds: int | None = None

    @classmethod
    def of_scores(
        cls, corpus: Corpus, task: Task, scores: Ragged, built: bool, relevance: Mapping[int, np.ndarray] | None = None
    ) -> Submission:
        """Rank by scores, breaking ties by a seeded draw.

        Args:
            corpus: The dialogs, as `ready_to_rank` returned them.
            task: Which candidates were scored.
            scores: A row for each round that has candidates, in the corpus's order.
            built: Whether `ready_to_rank` built candidates.
            relevance: Dense labels by round, as `rank_rounds` takes them.
        """
        rounds = corpus.ranked_rounds(task)
        tied = count_decided(scores, corpus.candidates(task).target[rounds])
        return cls(corpus, task, rank_rounds(corpus, task, rounds, scores, relevance), built, tied)

    @property
    def rounds(self) -> np.ndarray:
        """The rounds of the corpus that are ranked."""
        return self.corpus.ranked_rounds(self.task)

    def ranked(self) -> bytes:
        """A digest of what is ranked, which two submissions share if they can be compared round by round."""
        candidates = self.corpus.candidates(self.task)
        forms = self.corpus.texts.normalised(NEWEST_RULES).form[candidates.options.values]
        return blake2b(forms.tobytes() + candidates.options.ptr.tobytes() + candidates.target.tobytes()).digest()

    def write(self, path: StrPath) -> None:
        """Write a record for each round. `Evaluation.write_ranks` does so after it has checked the path."""
        corpus = self.corpus
        image_ids = [corpus.image_id(dialog) for dialog in range(len(corpus))]
        records = (
            RanksRecord(
                image_id=image_ids[corpus.dialog_of[round_]],
                round_id=int(corpus.position[round_]) + 1,
                ranks=self.ranks[row].tolist(),
                task=self.task,
                built_candidates=self.built_candidates,
                candidates_digest=_digest(corpus, self.task, round_) if corpus.built else None,
            )
            for row, round_ in enumerate(self.rounds)
        )
        write_records(path, records)


def _digest(corpus: Corpus, task: Task, round_: int) -> str:
    return blake2b(corpus.texts.spelling[corpus.candidates(task).options[round_]].tobytes(), digest_size=6).hexdigest()


def ready_to_rank(corpus: Corpus, task: Task, rules: int = NEWEST_RULES) -> tuple[Corpus, bool]:
    """The corpus with candidates wherever evaluation needs them, and whether any had to be built.

    Args:
        corpus: The dialogs.
        task: Whether answers or next questions will be ranked.
        rules: The normalising rules by which to build. They are not the model's, so that all models rank equal lists.
    """
    ranked = corpus.ranked_rounds(task)
    is_test_split = len(ranked) > 0 and (corpus.candidates(task).target == ABSENT).all()
    build = not is_test_split and (len(ranked) == 0 or lacks_candidates(corpus, task).any())
    if build:
        corpus = replace(build_candidates(corpus.normalised(rules), task), texts=corpus.texts)
    idle = np.setdiff1d(np.arange(len(corpus)), corpus.dialog_of[corpus.ranked_rounds(task)])
    if len(idle):
        first = corpus.image_ids[idle[0]]
        log.warning("%s: %d dialogs have no %s to rank, such as image %s", corpus.source, len(idle), task, first)
    return corpus, bool(build)


def read_submission(path: StrPath, corpus: Corpus) -> Submission:
    """Read a ranks file, which must rank each round of the corpus that has candidates exactly once."""
    records = list(read_records(path, RanksRecord, "rankings"))
    kinds = {(record.task, record.built_candidates) for _, record in records}
    if len(kinds) > 1:
        raise InputError.at(path, None, "its records disagree on 'task' or 'built_candidates'")
    ((task, was_built),) = kinds
    # Files without digests were written when lists were built under the first rules.
    unchecked = was_built and all(record.candidates_digest is None for _, record in records)
    corpus, is_built = ready_to_rank(corpus, task, 1 if unchecked else NEWEST_RULES)
    if was_built != is_built:
        cause = (
            f"it ranks candidates that `evaluate` built, but {corpus.source} has its own"
            if was_built
            else f"{corpus.source} lacks the {task} candidates that it ranks"
        )
        raise InputError.at(path, None, cause)
    if is_built:
        _check_same_dialogs(records, corpus, path)

    rounds, lengths = corpus.ranked_rounds(task), corpus.candidates(task).options.lengths
    located = locate(records, corpus, path, every=lengths > 0)
    missing = [round_ for round_ in rounds.tolist() if round_ not in located]
    if missing:
        cause = f"it is incomplete: this round is missing ({len(missing)} of {len(rounds)} are)"
        raise InputError.at(path, corpus.place(missing[0]), cause)
    rows = []
    for round_ in rounds.tolist():
        place, record = located[round_]
        if record.candidates_digest and record.candidates_digest != _digest(corpus, task, round_):
            cause = f"it ranks other built candidates than those of {corpus.source}"
            raise InputError.at(path, place, f"{cause}: give the dialogs that were evaluated")
        if len(record.ranks) != lengths[round_]:
            cause = f"it has {len(record.ranks)} ranks, but the round has {lengths[round_]} options"
            raise InputError.at(path, place, cause)
        rows.append(np.array(record.ranks, np.int32))
    if unchecked:
        log.warning("%s has no digest of its built candidates: it is right only for the very dialogs it ranked", path)
    return Submission(corpus, task, Ragged(np.concatenate(rows), pointers(lengths[rounds])), is_built)


def _check_same_dialogs(records: list[tuple[str, RanksRecord]], corpus: Corpus, path: StrPath) -> None:
    # Built lists draw on all the dialogs, so a part of them builds other lists than those that were ranked.
    images = set(corpus.image_keys)
    for place, record in records:
        if image_key(record.image_id) not in images:
            cause = f"its candidates were built from more than {corpus.source}: give the dialogs that `evaluate` had"
            raise InputError.at(path, f"{place}: {record.place}", cause)
