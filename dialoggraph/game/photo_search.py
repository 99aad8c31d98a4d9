"""GuessWhich with a person answering: a search among photos that grows turn by turn."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from dialoggraph.data.dialog import MAX_ROUNDS, Dialog
from dialoggraph.data.text.normalise import normalise
from dialoggraph.data.text.passages import CAPTION_WORDS
from dialoggraph.errors import InputError
from dialoggraph.game.information_gain import first_best, mutual_information
from dialoggraph.game.turn_reading import Line, is_denial, read_remark, read_turn
from dialoggraph.models.finder.reading import Reading
from dialoggraph.models.structure import Structure
from dialoggraph.vision.photo_index import Indexed

if TYPE_CHECKING:
    from dialoggraph.models.finder.finder import Finder

# A question is worth asking if it is expected to tell this many nats about which photo is meant.
LEAST_GAIN = 0.01
# The gain is computed on so many evenly spaced draws from the photos' posterior.
DRAWS = 1024
MAX_QUESTIONS = 5000
MAX_CHARACTERS = 2000


class Index(Protocol):
    """What a search needs of a `PhotoIndex`."""

    folder: Path
    indexed: Indexed


class Turn(NamedTuple):
    """A ``question``, which is empty for a remark, its ``answer`` as given, and the ``lines`` that it was read as."""

    question: str
    answer: str | None
    lines: list[Line]


# Each index's hubness, which all searches on it share: the model, the vectors, and the values for those.
_hubness: WeakKeyDictionary[Index, tuple[Finder, Tensor, Tensor]] = WeakKeyDictionary()


class PhotoSearch:
    """A live search, as `find` starts it. Photos are ranked only when a result is read, so turns are cheap to add.

    Args:
        model: A finder, such as ``builtin:guess``.
        index: The photos. Those that are indexed later join the search.
        description: What the photo shows. It may be empty.
        questions: Yes-or-no questions to choose from, in place of the model's own.
        second_look: Whether `top` lets a VQA model check the best few photos.

    Attributes:
        turns: What was said after the description.
    """

    def __init__(
        self,
        model: Finder,
        index: Index,
        description: str = "",
        questions: Sequence[str] | None = None,
        second_look: bool = False,
    ) -> None:
        self.model = model
        self.index = index
        self.description = checked_text(description, "description")
        self.second_look = second_look
        self.turns: list[Turn] = []
        self._questions = model.settings.questions if questions is None else checked_questions(questions)
        self._opening = read_remark(description)
        self._probes = model.probes(self._questions)
        self._open_question: str | None = None
        self._guessed: tuple[Dialog, Tensor] | None = None
        self._scored: tuple[Dialog, Indexed, Reading, Tensor] | None = None

    def ask(self) -> str | None:
        """Return the question that would tell most about the photos still likely, or None if none is worth asking.

        Until something is told or added, it stays the same question.
        """
        if self._open_question is None and len(self.dialog.history) < MAX_ROUNDS:
            self._open_question = self._best_question()
        return self._open_question

    def tell(self, answer: str | None) -> None:
        """Answer the open question with any text, or with None for "I don't know". Without one, this is a remark."""
        self.add(self._open_question or "", answer)

    def add(self, question: str, answer: str | None) -> None:
        """Add a round of your own. With an empty ``question``, the ``answer`` is a remark, such as "no people"."""
        checked_text(question, "question")
        lines = read_turn(question, None if answer is None else checked_text(answer, "answer"), self._probes)
        if len(self.dialog.history) + len(lines) > MAX_ROUNDS:
            raise InputError(f"a search takes up to {MAX_ROUNDS} rounds: start a new one")
        self.turns.append(Turn(question, answer, lines))
        self._open_question = None

    def take_back(self, turn: int = -1) -> None:
        """Forget one of the `turns`, by default the last. Its question may then be asked again."""
        if not -len(self.turns) <= turn < len(self.turns):
            raise InputError(f"there is no turn {turn}: the search has {len(self.turns)}")
        del self.turns[turn]
        self._open_question = None

    @property
    def dialog(self) -> Dialog:
        """What was said, as the model reads it.

        Remarks join the description while it has room. Each denial is a round, and "I don't know" is left out.
        """
        caption, rounds = self._sorted_lines()
        return Dialog(", ".join(text for _, text in caption), [line for _, line in rounds])

    @property
    def scores(self) -> Tensor:
        """``[N]``: the log-probabilities, up to a constant, of the index's photos before any second look."""
        return self._score()[2][-1]

    def top(self, count: int = 5, second_look: bool | None = None) -> list[Path]:
        """Return the paths of the best photos, best first. ``second_look`` overrides the search's own choice."""
        if count < 1:
            raise InputError(f"`top` must be at least 1, not {count}")
        indexed, reading, stages = self._score()
        scores = stages[-1]
        if self.second_look if second_look is None else second_look:
            scores = self.model.second_look(scores, reading.dialog, lambda row: self.index.folder / indexed.names[row])
        rows = scores.argsort(descending=True, stable=True)[:count]
        return [self.index.folder / indexed.names[row] for row in rows.tolist()]

    @property
    def nothing_fits(self) -> bool:
        """Whether even the nearest photo is far from what was described."""
        caption = self.dialog.caption
        vectors = self.index.indexed.vectors
        if not caption or not len(vectors):
            return False
        cosines = self.model.plain_cosines([caption], vectors)
        return bool(cosines.max() < self.model.settings.least_cosine)

    @property
    def structure(self) -> Structure:
        """The graph of `dialog`. The last row of its matrix holds each line's weight."""
        indexed, reading, scores = self._score()
        return self.model.structure_of(reading, scores, self.top(1)[0].name if indexed.names else None)

    @property
    def weights(self) -> list[float]:
        """The weight of the description, and then of each of the `turns`. Joined remarks share by their lengths."""
        _, reading, scores = self._score()
        by_line = self.model.structure_of(reading, scores, None).matrix()[-1].tolist()
        caption, rounds = self._sorted_lines()
        weights = [0.0] * (len(self.turns) + 1)
        for turn, text in caption:
            weights[turn] += by_line[0] * len(text) / sum(len(other) for _, other in caption)
        for line, (turn, _) in enumerate(rounds, 1):
            weights[turn] += by_line[line]
        return weights

    def _sorted_lines(self) -> tuple[list[tuple[int, str]], list[tuple[int, Line]]]:
        """The parts of the caption, and the rounds, each with its turn. The description is turn 0."""
        caption: list[tuple[int, str]] = []
        rounds = []
        words = 0
        for turn, lines in enumerate([self._opening, *(turn.lines for turn in self.turns)]):
            for question, answer in lines:
                length = len(normalise(answer)) + 1
                if question or (caption and words + length > CAPTION_WORDS):
                    rounds.append((turn, (question, answer)))
                else:
                    caption.append((turn, answer))
                    words += length
        return caption, rounds

    @cached_property
    def _choices(self) -> dict[int, str]:
        """The questions to choose from, by their probes' rows."""
        return {asked.row: text for text in self._questions[::-1] if (asked := self._probes.find(text))}

    def _best_question(self) -> str | None:
        said = [*(turn.question for turn in self.turns), *(question for question, _ in self.dialog.history)]
        rows = sorted(self._choices.keys() - {asked.row for asked in map(self._probes.find, said) if asked})
        indexed, _, stages = self._score()
        if not rows or len(indexed.names) < 2:
            return None
        cumulative = stages[-1].double().softmax(dim=0).cumsum(dim=0).cpu()
        photos, draws = torch.searchsorted(cumulative, (torch.arange(DRAWS) + 0.5) / DRAWS).unique(return_counts=True)
        likelihoods = self._probes.log_likelihoods(rows, indexed.vectors[photos].to(self.model.device))
        gains = mutual_information(draws.log(), likelihoods.cpu())
        return self._choices[rows[int(first_best(gains.unsqueeze(0)))]] if gains.max() >= LEAST_GAIN else None

    def _guesses(self, reading: Reading) -> Tensor:
        if self._guessed is None or self._guessed[0] != reading.graph:
            self._guessed = reading.graph, self.model.graph_guesses([reading])[0]
        return self._guessed[1]

    def _score(self) -> tuple[Indexed, Reading, Tensor]:
        dialog = self.dialog
        indexed = self.index.indexed
        if self._scored is None or self._scored[0] != dialog or self._scored[1] is not indexed:
            # Every denial gets a probe, since in the graph it would attract what it denies.
            denied = [line[0] for line in dialog.history if is_denial(*line) and not self._probes.find(line[0])]
            probes = self.model.probes([*self._probes.questions, *denied]) if denied else self._probes
            reading = Reading.of(dialog, probes)
            images = indexed.vectors.to(self.model.device)
            scores = self.model.scores(reading, self._guesses(reading), probes, images, self._hubness(indexed))
            self._scored = dialog, indexed, reading, scores
        return self._scored[1:]

    def _hubness(self, indexed: Indexed) -> Tensor:
        vectors = indexed.vectors
        model, earlier, values = _hubness.get(self.index, (None, vectors, vectors))
        # A growing index keeps its vectors in place, so only the new ones are computed.
        if model is not self.model or earlier.data_ptr() != vectors.data_ptr():
            values = torch.empty(0, device=self.model.device)
        if len(values) < len(vectors):
            values = torch.cat([values, self.model.hubness(vectors[len(values) :].to(self.model.device))])
            _hubness[self.index] = self.model, vectors, values
        return values[: len(vectors)]


def checked_text(text: object, name: str) -> str:
    """Return ``text`` if it is a text of a sensible length. ``name`` says what it is, for the message."""
    if not isinstance(text, str):
        raise InputError(f"the {name} must be text, not {type(text).__name__}")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the {name} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    return text


def checked_questions(questions: Sequence[str]) -> list[str]:
    """Return a user's questions as a list, without empty ones."""
    if isinstance(questions, str) or not hasattr(questions, "__iter__"):
        raise InputError(f"`questions` must be a list of texts, not {type(questions).__name__}")
    texts = [text for text in questions if checked_text(text, "question").strip()]
    if len(texts) > MAX_QUESTIONS:
        raise InputError(f"there are {len(texts):,} `questions`; the limit is {MAX_QUESTIONS:,}")
    return texts
