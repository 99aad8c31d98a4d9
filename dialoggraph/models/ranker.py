"""What a model, an ensemble and an outside scoring function have in common: they score rounds' candidates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL.Image import Image
from scipy.special import softmax
from tqdm import tqdm

from dialoggraph.data.corpus import ABSENT, Candidates, Corpus, Task
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.io.records import Record, Round, corpus_from_records
from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.errors import InputError
from dialoggraph.models.outputs import Prediction, Reading, Scored
from dialoggraph.models.structure import Structure
from dialoggraph.vision.source import ImageSource

if TYPE_CHECKING:
    from dialoggraph.data.rounds import Edges
    from dialoggraph.game.conversation import Conversation
    from dialoggraph.hardware import Hardware


@dataclass(frozen=True, eq=False)
class Example:
    """One round to rank, as plain text.

    Attributes:
        dialog: What was said before the round.
        question: The question to answer, or None when the next question is to be ranked.
        candidates: The texts to score.
        images: Where the dialog's image can be found.
        image_id: Its id, as the dialog spells it.
    """

    dialog: Dialog
    question: str | None
    candidates: list[str]
    images: ImageSource
    image_id: str

    @property
    def photo(self) -> Image:
        """The photo, upright and in RGB."""
        if self.images.photos is None:
            raise InputError("the model reads photos: pass `images`")
        return self.images.photos.image(self.image_id)


class Ranker:
    """Anything that ranks answers or next questions.

    A subclass defines `score_example`. It may instead define `score_rounds`, which is faster and can give edges.
    """

    task: Any = "answer"
    image_input: Any = None
    cuts_texts = False
    # Whether `answer` works without candidates.
    answers_openly = False

    @property
    def name(self) -> str:
        """A short name to show."""
        return type(self).__name__

    def log_unread(self, corpus: Corpus, images: ImageSource) -> None:
        """Tell the user what the ranker will not read of these inputs."""

    def score_example(self, example: Example) -> Any:
        """A score for each of the example's candidates; higher is better."""
        raise NotImplementedError(f"{type(self).__name__} defines neither score_example nor score_rounds")

    def score_rounds(
        self,
        corpus: Corpus,
        rounds: np.ndarray,
        images: ImageSource | None = None,
        hardware: Hardware | None = None,
        edges: Edges = "query",
        cut: np.ndarray | None = None,
    ) -> Scored:
        """Score the candidates of many rounds.

        Args:
            corpus: The dialogs, with their candidates.
            rounds: ``[R]``, rows of the corpus's rounds.
            images: The dialogs' features or photos.
            hardware: Where to compute; by default in fp32 where the model lies.
            edges: Whether to weigh only the edges into each "query", or "all".
            cut: ``[R]``, for each round a node whose edges are removed, so that the others share its weight.
        """
        source = ImageSource.of(images)
        bar = tqdm(rounds, "scoring", disable=None, delay=1)
        rows = [self._checked_scores(corpus, round_, source) for round_ in bar]
        return Scored.alone(Ragged(np.concatenate(rows), pointers([len(row) for row in rows])))

    def answer(self, dialog: Dialog, question: str, candidates: Sequence[str] | None, image: Any = None) -> Prediction:
        """Rank answers to a question.

        Args:
            dialog: What has been said so far.
            question: The question.
            candidates: The answers to choose from.
            image: The features, ``[C]`` or ``[regions, C]``, or a photo as a path or a PIL image. It may also be a
                store of many images, from which the dialog's ``image_id`` picks one. A text-only model ignores it.
        """
        return self._predict("answer", dialog, Round(checked_question(question), None, _texts(candidates)), image)

    def next_question(self, dialog: Dialog, candidates: Sequence[str] | None, image: Any = None) -> Prediction:
        """Rank ``candidates`` as the question to follow the dialog. ``image`` is as for `answer`."""
        options = _texts(candidates)
        # A round needs a question. Any will do, since this task never reads it.
        return self._predict("question", dialog, Round(options[0], question_options=options), image)

    def structure(self, dialog: Dialog, question: str | None = None, image: Any = None) -> Structure | None:
        """The graph that the model infers for a round, which needs no candidates; None for a model without edges.

        The arguments are as for `answer`. A model of next questions takes no ``question``.
        """
        if self.task == "answer":
            found = self.answer(dialog, checked_question(question), [""], image).structure
        else:
            found = self.next_question(dialog, [""], image).structure
        return None if found is None else replace(found, prediction=None)

    def converse(
        self,
        caption: str,
        candidates: Sequence[str] | None = None,
        image: Any = None,
        image_id: int | str | None = None,
    ) -> Conversation:
        """Start a live dialog. ``candidates`` serve every round, and ``image`` is as for `answer`."""
        from dialoggraph.game.conversation import Conversation

        return Conversation(self.for_conversation(), Dialog(caption, image_id=image_id), candidates, image)

    def for_conversation(self) -> Ranker:
        """A ranker with the same scores, which may remember what it has computed for one growing dialog."""
        return self

    def predict_round(
        self, corpus: Corpus, round_: int, images: ImageSource | None = None, hardware: Hardware | None = None
    ) -> Prediction:
        """Rank the candidates of one round of a corpus, with the weights between all of its nodes."""
        example = self.example(corpus, round_, ImageSource.of(images))
        if not example.candidates:
            raise InputError.at(corpus.source, corpus.place(round_), f"it has no {self.task} candidates")
        scores, weights, _ = self.score_rounds(corpus, np.array([round_]), example.images, hardware, edges="all")
        if np.isnan(scores.values).any():
            raise InputError.at(corpus.source, corpus.place(round_), "a score is NaN")
        prediction = Prediction(example.candidates, softmax(scores[0].astype(float)), None)
        if not weights[0].size:
            return prediction
        earlier = np.arange(round_ - corpus.position[round_] + (self.task == "question"), round_)
        structure = Structure.of_round(example.dialog, example.question, weights[0], prediction.best)
        structure = structure.with_earlier(lambda: self.edges_of(corpus, earlier, example.images, hardware))
        reading = self.reading(example.dialog, example.question, structure.matrix()[-1, :-1])
        read_as, referent = reading or (None, None)
        return replace(prediction, structure=replace(structure, read_as=read_as), read_as=read_as, referent=referent)

    def reading(self, dialog: Dialog, question: str | None, weights: np.ndarray) -> Reading | None:
        """How a question is read, given the ``[1 + rounds]`` weights of the edges into it; None if always as asked."""
        return None

    def edges_of(
        self, corpus: Corpus, rounds: np.ndarray, images: ImageSource | None = None, hardware: Hardware | None = None
    ) -> list[np.ndarray]:
        """For each round the weights ``[edges, EM steps]`` into its query. The rounds need no candidates."""
        if not len(rounds):
            return []
        any_text = Candidates(
            Ragged(corpus.question, np.arange(len(corpus.question) + 1)), np.full(len(corpus.question), ABSENT)
        )
        weights = self.score_rounds(corpus.with_candidates(self.task, any_text), rounds, images, hardware).weights
        return [weights[row] for row in range(len(rounds))]

    def example(self, corpus: Corpus, round_: int, images: ImageSource) -> Example:
        """One round of a corpus, without its truth."""
        candidates = [corpus.texts[text] for text in corpus.candidates(self.task).options[round_].tolist()]
        question = corpus.texts[corpus.question[round_]] if self.task == "answer" else None
        before = corpus.before(round_)
        dialog = Dialog(before.caption, before.history, before.image_id)
        return Example(dialog, question, candidates, images, corpus.image_ids[corpus.dialog_of[round_]])

    def check_task(self, task: Task) -> None:
        if task != self.task:
            raise InputError(f'this model ranks {self.task}s; to rank {task}s, train one with `task="{task}"`')

    def _predict(self, task: Task, dialog: Dialog, last: Round, image: Any) -> Prediction:
        self.check_task(task)
        corpus, images = one_round(dialog, last, image)
        return self.predict_round(corpus, len(dialog.history), images)

    def _checked_scores(self, corpus: Corpus, round_: int, images: ImageSource) -> np.ndarray:
        example = self.example(corpus, round_, images)
        count = len(example.candidates)
        given = self.score_example(example)
        try:
            scores = np.array(given.detach().cpu().tolist() if torch.is_tensor(given) else given, float)
        except TypeError, ValueError:
            cause = f"the scoring function gave a {type(given).__name__}, not a number for each candidate"
            raise InputError.at(corpus.source, corpus.place(round_), cause) from None
        if scores.shape != (count,):
            cause = f"the scoring function gave the shape {scores.shape} for {count} candidates"
            raise InputError.at(corpus.source, corpus.place(round_), cause)
        return scores


def one_round(dialog: Dialog, last: Round, image: Any) -> tuple[Corpus, ImageSource]:
    """The dialog with one more round, and the source of its image."""
    if not isinstance(dialog, Dialog):
        raise InputError(f"`dialog` must be a Dialog, not {type(dialog).__name__}")
    images, image_id = ImageSource.of_image(image, dialog.image_id)
    record = Record(image_id, dialog.caption, [*(Round(*pair) for pair in dialog.history), last])
    return corpus_from_records([record], "the dialog"), images


def checked_question(question: str | None) -> str:
    if not isinstance(question, str):
        raise InputError(f"the question must be text, not {type(question).__name__}")
    return question


def _texts(candidates: Sequence[str] | None) -> list[str]:
    texts = [] if candidates is None or isinstance(candidates, str) else list(candidates)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError("candidates must be a list of one or more texts")
    return texts
