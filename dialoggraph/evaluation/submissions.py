"""Rankings in EvalAI's layout: ``[{image_id, round_id, ranks}]``."""

import logging
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal

import msgspec
import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.candidates import build_candidates, lacks_candidates
from dialoggraph.data.corpus import ABSENT, Corpus, Task
from dialoggraph.data.images.image_ids import image_key
from dialoggraph.data.io.annotations import RoundRecord, locate
from dialoggraph.data.io.json_files import read_records, writing_json
from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.errors import InputError
from dialoggraph.outputs import Kind

log = logging.getLogger(__name__)


class RanksRecord(RoundRecord, omit_defaults=True):
    """The last two keys are written only where EvalAI's own task and candidates do not apply."""

    ranks: list[int]
    task: Literal["answer", "question"] = "answer"
    built_candidates: bool = False

    def fault(self) -> str | None:
        count, ordered = len(self.ranks), sorted(self.ranks)
        if ordered == list(range(1, count + 1)):
            return None
        if ordered == list(range(count)):
            return f"the ranks are 0-based; they must run from 1 to {count}"
        return f"the ranks are not a permutation of 1 to {count}"


RANKS = Kind("a ranks file", lambda path: bool(next(read_records(path, RanksRecord, "rankings"))))


@dataclass(frozen=True, eq=False)
class Submission:
    """``ranks`` has a row for each of the corpus's rounds with candidates."""

    corpus: Corpus
    task: Task
    ranks: Ragged
    built_candidates: bool

    @property
    def rounds(self) -> np.ndarray:
        return self.corpus.ranked_rounds(self.task)

    def ranked(self) -> bytes:
        """A digest of what is ranked, which two submissions share if they can be compared round by round."""
        candidates = self.corpus.candidates(self.task)
        forms = self.corpus.texts.form[candidates.options.values]
        return sha256(forms.tobytes() + candidates.options.ptr.tobytes() + candidates.target.tobytes()).digest()

    def write(self, path: StrPath) -> None:
        corpus = self.corpus
        image_ids = [corpus.image_id(dialog) for dialog in range(len(corpus))]
        with writing_json(path) as file:
            for row, round_ in enumerate(self.rounds):
                place = image_ids[corpus.dialog_of[round_]], int(corpus.position[round_]) + 1
                record = RanksRecord(*place, self.ranks[row].tolist(), self.task, self.built_candidates)
                file.write((b",\n" if row else b"[") + msgspec.json.encode(record))
            file.write(b"]\n")


def ready_to_rank(corpus: Corpus, task: Task) -> tuple[Corpus, bool]:
    """The corpus with candidates wherever evaluation needs them, and whether any had to be built."""
    ranked = corpus.ranked_rounds(task)
    is_test_split = len(ranked) > 0 and (corpus.candidates(task).target == ABSENT).all()
    build = not is_test_split and (len(ranked) == 0 or lacks_candidates(corpus, task).any())
    if build:
        corpus = build_candidates(corpus, task)
    idle = np.setdiff1d(np.arange(len(corpus)), corpus.dialog_of[corpus.ranked_rounds(task)])
    if len(idle):
        first = corpus.image_ids[idle[0]]
        log.warning("%s: %d dialogs have no %s to rank, such as image %s", corpus.source, len(idle), task, first)
    return corpus, bool(build)


def read_submission(path: StrPath, corpus: Corpus) -> Submission:
    """A submission that ranks each round with candidates exactly once."""
    records = list(read_records(path, RanksRecord, "rankings"))
    kinds = {(record.task, record.built_candidates) for _, record in records}
    if len(kinds) > 1:
        raise InputError.at(path, None, "its records disagree on `task` or `built_candidates`")
    ((task, was_built),) = kinds
    corpus, is_built = ready_to_rank(corpus, task)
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
        if len(record.ranks) != lengths[round_]:
            cause = f"it has {len(record.ranks)} ranks, but the round has {lengths[round_]} options"
            raise InputError.at(path, place, cause)
        rows.append(np.array(record.ranks, np.int32))
    return Submission(corpus, task, Ragged(np.concatenate(rows), pointers(lengths[rounds])), is_built)


def _check_same_dialogs(records: list[tuple[str, RanksRecord]], corpus: Corpus, path: StrPath) -> None:
    # Built lists draw on all the dialogs, so a part of them builds other lists than those that were ranked.
    images = set(corpus.image_keys)
    for place, record in records:
        if image_key(record.image_id) not in images:
            cause = f"its candidates were built from more than {corpus.source}: give the dialogs that `evaluate` had"
            raise InputError.at(path, f"{place}: {record.place}", cause)
