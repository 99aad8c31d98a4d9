"""Dialogs in columns: a pool of distinct texts, and integer arrays that point into it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Literal, overload

import numpy as np

from dialoggraph.data.dialog import Dialog, RoundOptions
from dialoggraph.data.images.image_ids import image_key, json_id
from dialoggraph.data.ragged import Ragged, Strings, pointers, ranges
from dialoggraph.data.text.texts import Texts
from dialoggraph.errors import InputError

Task = Literal["answer", "question"]
TASKS: tuple[Task, ...] = ("answer", "question")
ABSENT = -1


@dataclass(frozen=True, eq=False)
class Candidates:
    """For each round its options' text ids (maybe none), and the truth's position among them (or ABSENT)."""

    options: Ragged
    target: np.ndarray

    def between(self, start: int, stop: int) -> Candidates:
        """The candidates of the rounds from ``start`` up to ``stop``, without a copy."""
        return Candidates(self.options.between(start, stop), self.target[start:stop])

    def take(self, rounds: np.ndarray) -> Candidates:
        """The candidates of the given rounds, in that order."""
        return Candidates(self.options.take(rounds), self.target[rounds])


@dataclass(frozen=True, eq=False)
class Corpus:
    """D dialogs with R rounds in all.

    ``corpus[i]`` is a `Dialog` with its candidates. A slice, a list or array of positions, or a mask gives a corpus.

    Attributes:
        source: where the dialogs came from, for messages.
        image_ids: D ids, as they were written.
        caption: ``[D]`` text ids.
        round_ptr: ``[D + 1]``; dialog d owns rounds ``round_ptr[d]`` to ``round_ptr[d + 1]``.
        question, answer: ``[R]`` text ids. The answer of a dialog's last round may be ABSENT.
        answer_candidates, question_candidates: what to rank for each round's own answer or question.
        built: whether `build_candidates` made some of the candidates, now or before they were written to a file.
        inputs: the files that were read to make this corpus, which no output may replace.
    """

    source: str
    texts: Texts
    image_ids: Strings
    caption: np.ndarray
    round_ptr: np.ndarray
    question: np.ndarray
    answer: np.ndarray
    answer_candidates: Candidates
    question_candidates: Candidates
    built: bool = False
    inputs: tuple[Path, ...] = field(default=(), metadata={"cached": False})

    def __len__(self) -> int:
        return len(self.caption)

    def __repr__(self) -> str:
        return f"Corpus({self.source!r}, {len(self)} dialogs, {len(self.question)} rounds)"

    def __iter__(self) -> Iterator[Dialog]:
        return (self[dialog] for dialog in range(len(self)))

    @overload
    def __getitem__(self, which: int) -> Dialog: ...
    @overload
    def __getitem__(self, which: slice | Sequence[int] | np.ndarray) -> Corpus: ...
    def __getitem__(self, which: int | slice | Sequence[int] | np.ndarray) -> Dialog | Corpus:
        if not isinstance(which, slice) and np.ndim(which) == 0:
            return self._dialog(range(len(self))[which])  # type: ignore[index]
        dialogs = np.arange(len(self))[list(which) if isinstance(which, tuple) else which]
        if dialogs.ndim != 1 or not len(dialogs):
            what = "slice" if isinstance(which, slice) else "selection"
            raise InputError.at(self.source, None, f"the {what} holds none of its {len(self)} dialogs")
        return self._chosen(dialogs)

    def normalised(self, rules: int) -> Corpus:
        """The same dialogs and text ids, with words made by the given normalising rules.

        Args:
            rules: A model's ``tokenizer.rules``. Dialogs are read under the newest rules, and a corpus that has
                these rules already is returned as it is. The fingerprint and built candidates follow the rules.
        """
        return self if rules == self.texts.rules else replace(self, texts=self.texts.normalised(rules))

    def before(self, round_: int) -> Dialog:
        """What had been said before a round, without any candidates."""
        return self._said(self.dialog_of[round_], round_)

    def _said(self, dialog: int, stop: int) -> Dialog:
        rounds = range(self.round_ptr[dialog], stop)
        history = [(self.texts[self.question[r]], self.texts[self.answer[r]]) for r in rounds]
        return Dialog(self.texts[self.caption[dialog]], history, self.image_id(dialog))

    def _dialog(self, dialog: int) -> Dialog:
        start, stop = self.round_ptr[dialog : dialog + 2].tolist()
        said = self._said(dialog, start + self.answered[dialog])
        unanswered = self.texts[self.question[stop - 1]] if self.answer[stop - 1] == ABSENT else None
        options = [RoundOptions(*self._given("answer", r), *self._given("question", r)) for r in range(start, stop)]
        return replace(said, unanswered=unanswered, options=options)

    def _given(self, task: Task, round_: int) -> tuple[list[str] | None, int | None]:
        candidates = self.candidates(task)
        options = candidates.options[round_].tolist()
        target = int(candidates.target[round_])
        if not options:
            return None, None
        return list(map(self.texts.strings.__getitem__, options)), None if target == ABSENT else target

    def _chosen(self, dialogs: np.ndarray) -> Corpus:
        rounds = self.rounds_of(dialogs)
        unbroken = (np.diff(dialogs) == 1).all()

        def part(candidates: Candidates) -> Candidates:
            # Options can take gigabytes, and an unbroken run of them needs no copy.
            return candidates.between(rounds[0], rounds[-1] + 1) if unbroken else candidates.take(rounds)

        return replace(
            self,
            image_ids=Strings(self.image_ids.utf8.take(dialogs)),
            caption=self.caption[dialogs],
            round_ptr=pointers(np.diff(self.round_ptr)[dialogs]),
            question=self.question[rounds],
            answer=self.answer[rounds],
            answer_candidates=part(self.answer_candidates),
            question_candidates=part(self.question_candidates),
        )

    @cached_property
    def dialog_of(self) -> np.ndarray:
        """``[R]``: each round's dialog."""
        return np.repeat(np.arange(len(self)), np.diff(self.round_ptr))

    @cached_property
    def position(self) -> np.ndarray:
        """``[R]``: how many rounds come before each one in its dialog."""
        return ranges(0, np.diff(self.round_ptr))

    @cached_property
    def answered(self) -> np.ndarray:
        """``[D]``: how many of each dialog's rounds have an answer."""
        return np.diff(self.round_ptr) - (self.answer[self.round_ptr[1:] - 1] == ABSENT)

    @cached_property
    def image_keys(self) -> Strings:
        """For each of the D dialogs, the one spelling of its image's id."""
        return Strings.of(image_key(name) for name in self.image_ids)

    @cached_property
    def by_image(self) -> np.ndarray:
        """``[D]``: the dialogs in an order that does not depend on the order of the file's records."""
        keys = list(self.image_keys)
        return np.array(sorted(range(len(self)), key=keys.__getitem__))

    def image_id(self, dialog: int) -> int | str:
        """A dialog's image id as the official files write it: a number if it is one, and otherwise text."""
        return json_id(self.image_ids[dialog])

    def rounds_of(self, dialogs: np.ndarray) -> np.ndarray:
        """All rounds of the given dialogs, one dialog after another."""
        starts = self.round_ptr[dialogs]
        return ranges(starts, self.round_ptr[dialogs + 1] - starts)

    def stages_of(self, dialogs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every point at which an image can be guessed: its dialog, and how many pairs are known, from 0 to all."""
        counts = self.answered[dialogs] + 1
        return np.repeat(dialogs, counts), ranges(0, counts)

    def order_of(self, rounds: np.ndarray) -> np.ndarray:
        """The permutation that puts ascending rounds into the order of `by_image`."""
        return np.argsort(np.argsort(self.by_image)[self.dialog_of[rounds]], kind="stable")

    def place(self, round_: int) -> str:
        """How messages name a round."""
        return f"image {self.image_ids[self.dialog_of[round_]]}, round {self.position[round_] + 1}"

    def candidates(self, task: Task) -> Candidates:
        """The candidate answers or questions of all rounds."""
        return self.answer_candidates if task == "answer" else self.question_candidates

    def with_candidates(self, task: Task, candidates: Candidates) -> Corpus:
        """The same dialogs with other candidates for a task."""
        if task == "answer":
            return replace(self, answer_candidates=candidates)
        return replace(self, question_candidates=candidates)

    def truth(self, task: Task) -> np.ndarray:
        """``[R]``: the text to predict, or ABSENT. VisDial-Q does not predict a dialog's first question."""
        return self.answer if task == "answer" else np.where(self.position > 0, self.question, ABSENT)

    def ranked_rounds(self, task: Task) -> np.ndarray:
        """The rounds that have candidates for a task, in ascending order."""
        return np.flatnonzero(self.candidates(task).options.lengths)

    def fingerprint(self) -> str:
        """A digest of the dialogs' images and words, which their order and spelling do not change."""
        rounds = self.rounds_of(self.by_image)
        keys = self.image_keys.utf8.take(self.by_image)
        digest = sha256(keys.values.tobytes() + keys.ptr.tobytes())
        digest.update(self.position[rounds].tobytes())
        for ids in (self.caption[self.by_image], self.question[rounds], self.answer[rounds]):
            digest.update(np.where(ids == ABSENT, 0, self.texts.form[ids]).tobytes())
        return digest.hexdigest()
