"""Dialog records, as files hold them, checked and gathered into a Corpus."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import msgspec
import numpy as np

from dialoggraph.data.corpus import ABSENT, TASKS, Candidates, Corpus, Task
from dialoggraph.data.dialog import MAX_ROUNDS, Dialog, RoundOptions
from dialoggraph.data.images.image_ids import ImageId
from dialoggraph.data.ragged import Ragged, Strings, pointers
from dialoggraph.data.text.normalise import normalise
from dialoggraph.data.text.texts import Texts
from dialoggraph.errors import InputError

# A batch is as wide as its longest list of options.
MAX_OPTIONS = 100_000
# An answer such as 2 is often saved as a number.
Text = str | int


class Round[Entry](msgspec.Struct, omit_defaults=True):
    """One round. An entry is a text, or a position in the file's pool of questions or answers."""

    question: Entry
    answer: Entry | None = None
    answer_options: list[Entry] | None = None
    options: list[Entry] | None = None
    gt_index: int | None = None
    question_options: list[Entry] | None = None
    question_gt_index: int | None = None


class Record[Entry](msgspec.Struct, omit_defaults=True):
    """One dialog. Every layout becomes this, and `corpus_from_records` checks it.

    ``built_candidates`` says that `build_candidates` made options of the file, so that ranks should name them.
    """

    image_id: ImageId
    caption: Text | None = None
    dialog: list[Round[Entry]] = []
    built_candidates: bool = False


class _RoundError(Exception):
    pass


def _wording(text: str) -> list[str]:
    """Texts without words, such as "?" and "...", are told apart as they stand."""
    return normalise(text) or [text.strip()]


class _Column:
    """The questions or the answers of all rounds, with their options, as positions in one pool."""

    def __init__(self, task: Task, pool: Sequence[Text] | None, max_options: int | None) -> None:
        self.max_options = max_options
        self.task = task
        self.pooled = pool is not None
        self.pool = [str(text) for text in pool or ()]
        self.position_of: dict[str, int] = {}
        self.said, self.options, self.lengths, self.target = (array("i") for _ in range(4))

    def add(self, said: Text | None, options: list | None, gt_index: int | None) -> None:
        if self.task == "question" and not self.pooled and isinstance(said, int):
            raise _RoundError(f"its question is the index {said}, but the file has no 'questions' and 'answers'")
        if options is None and gt_index is not None:
            raise _RoundError(f"it has a gt_index but no {self.task} options")
        if options == []:
            raise _RoundError(f"its list of {self.task} options is empty")
        if options and self.max_options and len(options) > self.max_options:
            raise _RoundError(f"it has {len(options):,} {self.task} options; the limit is {self.max_options:,}")
        positions = self._positions(options) if options else []
        truth = None if said is None else self._positions([said])[0]
        if gt_index is not None:
            truth = self._checked_truth(truth, positions, gt_index)
        elif positions and truth is not None:
            gt_index = self._find(truth, positions)
        self.said.append(ABSENT if truth is None else truth)
        self.options.fromlist(positions)
        self.lengths.append(len(positions))
        self.target.append(ABSENT if gt_index is None else gt_index)

    def _positions(self, entries: list) -> list[int]:
        if self.pooled:
            if min(entries) < 0 or max(entries) >= len(self.pool):
                wrong = next(entry for entry in entries if not 0 <= entry < len(self.pool))
                raise _RoundError(f"{self.task} index {wrong} is out of range: there are {len(self.pool)} {self.task}s")
            return entries
        return [self._position(str(entry)) for entry in entries]

    def _position(self, text: str) -> int:
        position = self.position_of.setdefault(text, len(self.pool))
        if position == len(self.pool):
            self.pool.append(text)
        return position

    def _same(self, first: int, second: int) -> bool:
        return first == second or _wording(self.pool[first]) == _wording(self.pool[second])

    def _checked_truth(self, truth: int | None, options: list[int], gt_index: int) -> int:
        if not 0 <= gt_index < len(options):
            raise _RoundError(f"gt_index {gt_index} is out of range: there are {len(options)} {self.task} options")
        if truth is None:
            return options[gt_index]
        if not self._same(truth, options[gt_index]):
            raise _RoundError(
                f"gt_index {gt_index} points at {self.pool[options[gt_index]][:80]!r}, "
                f"but the {self.task} is {self.pool[truth][:80]!r}"
            )
        return truth

    def _find(self, truth: int, options: list[int]) -> int:
        if truth in options:
            return options.index(truth)
        wording = _wording(self.pool[truth])
        if alike := [option for option in options if _wording(self.pool[option]) == wording]:
            # Chosen by its text, so that the order of the options does not matter.
            said = self.pool[truth]
            return options.index(min(alike, key=lambda option: (self.pool[option] != said, self.pool[option])))
        raise _RoundError(f"the {self.task} {self.pool[truth][:80]!r} is not among its options")

    def finish(self, text_ids: dict[str, int]) -> tuple[np.ndarray, Candidates]:
        """Turn positions into ids of ``text_ids``, which gains the texts that some round uses."""
        said, options = np.asarray(self.said), np.asarray(self.options)
        pieces = np.array_split(options, len(options) // 2**20 + 1)  # in place: options can take gigabytes
        used = np.zeros(len(self.pool) + 1, bool)  # the spare last entry keeps ABSENT as it is
        for piece in (said[said != ABSENT], *pieces):
            used[piece] = True
        text_id = np.full(len(used), ABSENT, np.int32)
        text_id[used] = [text_ids.setdefault(self.pool[i], len(text_ids)) for i in np.flatnonzero(used).tolist()]
        for piece in (said, *pieces):
            piece[:] = text_id[piece]
        return said, Candidates(Ragged(options, pointers(np.asarray(self.lengths))), np.asarray(self.target))


def corpus_from_records(
    records: Iterable[Record],
    source: str,
    questions: Sequence[Text] | None = None,
    answers: Sequence[Text] | None = None,
    max_options: int | None = None,
) -> Corpus:
    """Check records, and gather them into a corpus.

    Args:
        records: Their entries are texts or, where the two pools are given, positions in those.
        source: Where they come from, for messages.
        questions, answers: The pools.
        max_options: The most options that a round may have.
    """
    columns = {
        "question": _Column("question", questions, max_options),
        "answer": _Column("answer", answers, max_options),
    }
    built = False
    text_ids: dict[str, int] = {}
    image_ids, captions, lengths = [], [], []
    for number, record in enumerate(records, 1):
        place = f"dialog {number} (image {record.image_id})"
        if not 1 <= len(record.dialog) <= MAX_ROUNDS:
            raise InputError.at(source, place, f"it has {len(record.dialog)} rounds; 1 to {MAX_ROUNDS} are allowed")
        for round_id, entry in enumerate(record.dialog, 1):
            try:
                if entry.answer is None and entry.gt_index is None and round_id < len(record.dialog):
                    raise _RoundError("it has no answer, which only a dialog's last round may lack")
                answer_options = entry.options if entry.answer_options is None else entry.answer_options
                columns["question"].add(entry.question, entry.question_options, entry.question_gt_index)
                columns["answer"].add(entry.answer, answer_options, entry.gt_index)
            except _RoundError as error:
                raise InputError.at(source, f"{place}, round {round_id}", str(error)) from None
        image_ids.append(str(record.image_id))
        captions.append(text_ids.setdefault("" if record.caption is None else str(record.caption), len(text_ids)))
        lengths.append(len(record.dialog))
        built |= record.built_candidates
    if not lengths:
        raise InputError.at(source, None, "it holds no dialogs")
    (answer, answer_candidates), (question, question_candidates) = (columns[t].finish(text_ids) for t in TASKS)
    return Corpus(
        source=source,
        texts=Texts.of(list(text_ids)),
        image_ids=Strings.of(image_ids),
        caption=np.array(captions, np.int32),
        round_ptr=pointers(lengths),
        question=question,
        answer=answer,
        answer_candidates=answer_candidates,
        question_candidates=question_candidates,
        built=built,
    )


def record_of(dialog: Dialog, number: int) -> Record:
    """A dialog with its candidates as a record. ``number`` becomes its image id if it has none."""
    said = [*dialog.history, *([] if dialog.unanswered is None else [(dialog.unanswered, None)])]
    rounds = [
        Round(question, answer, **(given or RoundOptions())._asdict())
        for (question, answer), given in zip_longest(said, dialog.options)
    ]
    return Record(number if dialog.image_id is None else dialog.image_id, dialog.caption, rounds)


def opening_of(record: Record) -> Record:
    """A record that may be no more than a caption. Such a one gets an empty round without an answer."""
    return record if record.dialog else msgspec.structs.replace(record, dialog=[Round("")])


def corpus_of_openings(dialogs: Iterable[Dialog], source: str = "the dialogs") -> Corpus:
    """A corpus of the dialogs' captions and answered rounds, of which there need be none."""
    records = []
    for number, dialog in enumerate(dialogs):
        if not isinstance(dialog, Dialog):
            raise InputError.at(source, f"dialog {number + 1}", f"expected a Dialog, not {type(dialog).__name__}")
        records.append(opening_of(record_of(Dialog(dialog.caption, dialog.history, dialog.image_id), number)))
    return corpus_from_records(records, source)
