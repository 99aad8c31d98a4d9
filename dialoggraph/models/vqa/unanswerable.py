"""What a VQA model should not be asked. It has an answer to everything, even about a dog that is not there."""

import re
from collections.abc import Set

import numpy as np

from dialoggraph.data.dialog import Dialog
from dialoggraph.data.text.normalise import normalise
from dialoggraph.errors import InputError
from dialoggraph.models.outputs import Prediction, Reading
from dialoggraph.models.structure import Structure
from dialoggraph.models.vqa.mentions import Mention, mentions, round_mentions
from dialoggraph.models.vqa.open_answers import CANNOT_TELL
from dialoggraph.models.vqa.rewriting import open_pronoun

NONE_THERE = "there is none"

_SMALL_TALK = re.compile(r"((hi|hello|hey|thanks|thank you|ok|okay|wow|bye|goodbye)( there| a lot| so much)?[ ,]*)+")
_NOT_IN_A_PHOTO = re.compile(r"who (took|shot|made|owns) .*|.*\b(his|her|their|my) names?|where can i buy .*")
_WHETHER_THERE = re.compile(r"((is|are) there|(can|do) you see|any|anyone|anybody|is (anyone|anybody|someone))\b.*")
# These ask about whatever came up last, even if it was denied.
_OF_THE_LAST_THING = re.compile(
    r"how many( are there| of them)?|what (breed|kind|type)( (is|are) (it|they))?|.* it say"
)
_SOMEBODY = frozenset(("anyone", "anybody", "someone", "people", "person"))


def check_is_question(question: str) -> None:
    """Raise an `InputError` for a line without words, and for a greeting or thanks."""
    if not any(map(str.isalnum, question)):
        raise InputError("the question is empty")
    if _SMALL_TALK.fullmatch(" ".join(normalise(question))):
        raise InputError("that is not a question about the photo")


def settled_reply(question: str, dialog: Dialog, reading: Reading, not_nouns: Set[str]) -> Prediction | None:
    """Return the reply that needs no look at the photo, if any. Its one edge is from the round that settles it.

    >>> reply = settled_reply("How many?", Dialog("a bus", [("any people", "no")]), Reading("how many bus", 0), set())
    >>> reply.best, reply.leaned_on
    ('there is none', 1)
    """
    words = normalise(question)
    if _NOT_IN_A_PHOTO.fullmatch(" ".join(words)):
        return _reply(CANNOT_TELL, question, dialog, None)
    number, denied = _last_denied(dialog, not_nouns)
    if not denied:
        return None
    pronoun = open_pronoun(words, not_nouns)
    fits = any(thing.fits(pronoun) or (thing.is_people and pronoun != "it") for thing in denied) if pronoun else False
    if _OF_THE_LAST_THING.fullmatch(" ".join(words)) or (fits and reading.node is None):
        return _reply(NONE_THERE, question, dialog, number)
    return None


def _reply(text: str, question: str, dialog: Dialog, node: int | None) -> Prediction:
    weights = (np.arange(1 + len(dialog.history)) == node).astype(np.float32)
    return Prediction([text], np.ones(1), Structure.of_round(dialog, question, weights[:, None], text), question, node)


def _last_denied(dialog: Dialog, not_nouns: Set[str]) -> tuple[int, list[Mention]]:
    """The last round that was not answered by `NONE_THERE`, and the things that it says are not there."""
    rounds = [(number, *pair) for number, pair in enumerate(dialog.history, 1) if pair[1] != NONE_THERE]
    if not rounds:
        return 0, []
    number, *texts = rounds[-1]
    question, answer = map(normalise, texts)
    is_denial = answer[:1] in (["no"], ["none"]) and _WHETHER_THERE.fullmatch(" ".join(question))
    if not is_denial or round_mentions(question, answer, not_nouns):
        return number, []
    return number, mentions(question, not_nouns) if _SOMEBODY.isdisjoint(question) else [Mention(("people",))]
