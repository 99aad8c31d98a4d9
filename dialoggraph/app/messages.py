"""What the page and the server say to each other, as JSON."""

from typing import Annotated

from msgspec import Meta, Struct

from dialoggraph.app.album import Shown
from dialoggraph.data.dialog import MAX_ROUNDS

MAX_CHARACTERS = 500
MAX_SHOWN = 120

Text = Annotated[str, Meta(max_length=MAX_CHARACTERS)]
History = Annotated[tuple[tuple[Text, Text], ...], Meta(max_length=MAX_ROUNDS)]
Weight = Annotated[float, Meta(ge=0, le=1)]


class Progress(Struct):
    """How many of the ``total`` photos are ``done``, and why some are ``unreadable`` or indexing met a ``problem``."""

    searchable: int = 0
    done: int = 0
    total: int = 0
    finished: bool = False
    unreadable: list[str] = []
    problem: str | None = None


class Status(Struct):
    """What the models are ``doing`` that takes a while, if anything, and how far the ``index`` is."""

    doing: str | None
    index: Progress


class SearchTurn(Struct):
    """A search so far. Without a description, it stands for the folder's first photos.

    Attributes:
        turns: (question, answer) pairs. A remark has an empty question, and "I don't know" no answer.
        count: how many photos to show.
        second_look: whether the best photos are looked at again, which is slower.
    """

    description: Text
    turns: Annotated[tuple[tuple[Text, Text | None], ...], Meta(max_length=MAX_ROUNDS)] = ()
    count: Annotated[int, Meta(ge=1, le=MAX_SHOWN)] = 12
    second_look: bool = False


class Found(Struct):
    """The best ``photos`` of the ``searched`` ones, and the ``weights`` of the description and of each turn."""

    photos: list[Shown]
    searched: int
    weights: list[float | None] = []
    fits: bool = True


class ChatTurn(Struct):
    """A dialog about the photo with this key. Without a ``question``, it only makes the model ready."""

    photo: str
    caption: Text = ""
    history: History = ()
    question: Text | None = None


class Reply(Struct):
    """The model's answer.

    Attributes:
        others: the next best answers, to choose from in a correction.
        weights: the edges into the question, from the caption and from each earlier round.
        read_as: the question as the model rewrote it, if it did.
        referent: the line from which that rewriting came; 0 is the caption.
    """

    answer: str
    probability: float
    others: list[str]
    weights: list[float]
    read_as: str | None
    referent: int | None


class ChatPicture(Struct):
    """A dialog as the page shows it, with the `Reply.weights` of each round."""

    photo: str
    caption: Text
    history: History
    weights: list[list[Weight]]
