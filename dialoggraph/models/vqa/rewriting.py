"""A question made to stand alone: its pronoun is replaced by what the heaviest fitting edge leads to."""

import re
from collections.abc import Iterator, Set

import numpy as np

from dialoggraph.data.dialog import Dialog
from dialoggraph.data.text.normalise import normalise
from dialoggraph.models.outputs import Reading
from dialoggraph.models.vqa.mentions import AUXILIARIES, PREPOSITIONS, Mention, mentions, round_mentions

_SUBJECT_OF = {
    **dict.fromkeys(("it", "its"), "it"),
    **dict.fromkeys(("he", "him", "his"), "he"),
    **dict.fromkeys(("she", "her"), "she"),
    **dict.fromkeys(("they", "them", "their"), "they"),
}
# With these words, "it" is the weather, the time, the place or the photo.
_EMPTY_IT = re.compile(
    r"\b(sunny|sunshine|cloudy|overcast|rain|raining|rainy|snowing|windy|foggy|stormy|weather|cold|warm|hot out"
    r"|day|daytime|daylight|night|nighttime|morning|afternoon|evening|dusk|dawn|sunset|time|season|(summer|winter)(time)?"
    r"|spring|fall|autumn|dark|(light|bright|nice|clear) out|indoors?|outdoors?|inside$|inside or|outside"
    r"|photo|photograph|picture|pic|image|shot|selfie|taken|close up|blurry|in color|black and white|lit"
    r"|it (looks?|seems?|appears?) (like|that|as|more|to be)|it (is )?(a|an|possible|safe))\b"
)
# With these words, "they" are not the skis or the trees, and often one person.
_OF_PEOPLE = re.compile(r"\b(wearing|wear|dressed|smiling|holding|male|female|men|women|adults|have .* on$)\b")
# Questions that leave their subject out, and how to put it back.
_ELLIPSES = {
    re.compile(r"(what|which) colou?rs?|how (old|big|tall|large)"): "{question} {verb} the {thing}",
    re.compile(r"(what|which) (kind|type|sort|breed|brand)s?"): "{question} of {thing}",
    re.compile(r"how many( are there| of them)?"): "how many {thing}",
}
# The VQA model was trained on questions alone.
_DESCRIBE = re.compile(r"(please )?(describe|tell me about) (it|this|(the|this) (picture|photo|image|scene))")
# An edge is followed only if it has this share of the heaviest edge's weight.
MIN_EDGE_SHARE = 0.05


def rewrite(question: str, dialog: Dialog, weights: np.ndarray, not_nouns: Set[str]) -> Reading:
    """Complete a question from the dialog, or leave it as it is.

    Args:
        question: The question as it was asked.
        dialog: What was said before it.
        weights: ``[1 + rounds]`` weights of the edges into the question, the caption's first.
        not_nouns: The result of `words_that_are_not_nouns`.

    >>> dialog = Dialog("a dog", [("is there a ball", "yes"), ("is there a cat", "no")])
    >>> rewrite("what color is it", dialog, np.array([0.1, 0.3, 0.6]), set())
    Reading(question='what color is the ball', node=1)
    >>> rewrite("is it sunny", dialog, np.array([0.1, 0.3, 0.6]), set())
    Reading(question='is it sunny', node=None)
    """
    words = normalise(question)
    text = " ".join(words)
    if _DESCRIBE.fullmatch(text):
        return Reading("what is in this picture")
    if template := next((template for form, template in _ELLIPSES.items() if form.fullmatch(text)), None):
        for node, mention in _by_weight(dialog, weights, not_nouns):
            verb = "are" if mention.fits("they") else "is"
            return Reading(template.format(question=text, verb=verb, thing=" ".join(mention.words)), node)
    elif (place := _place_of_pronoun(words, not_nouns)) is not None:
        pronoun = _SUBJECT_OF[words[place]]
        needs_people = pronoun == "they" and _OF_PEOPLE.search(text)
        for node, mention in _by_weight(dialog, weights, not_nouns):
            if mention.fits(pronoun) and (mention.is_people or not needs_people):
                return Reading(_replaced(words, place, mention), node)
            if pronoun == "they" and mention.words[-1] == "person":
                break
    return Reading(question)


def may_refer(question: str) -> bool:
    """Whether `rewrite` could change the question in some dialog."""
    words = normalise(question)
    forms = _DESCRIBE, *_ELLIPSES
    return any(word in _SUBJECT_OF for word in words) or any(form.fullmatch(" ".join(words)) for form in forms)


def open_pronoun(words: list[str], not_nouns: Set[str]) -> str | None:
    """Return "it", "he", "she" or "they" if the question has a form of it that refers to the dialog."""
    place = _place_of_pronoun(words, not_nouns)
    return None if place is None else _SUBJECT_OF[words[place]]


def _by_weight(dialog: Dialog, weights: np.ndarray, not_nouns: Set[str]) -> Iterator[tuple[int, Mention]]:
    """Each node's mentions, from the heaviest edge down."""
    for node in np.argsort(-weights, kind="stable").tolist():
        if weights[node] >= MIN_EDGE_SHARE * weights.max():
            yield from ((node, mention) for mention in _node_mentions(dialog, node, not_nouns))


def _place_of_pronoun(words: list[str], not_nouns: Set[str]) -> int | None:
    """The place of the first pronoun, unless it means nothing, or something that the question itself names."""
    place = next((place for place, word in enumerate(words) if word in _SUBJECT_OF), None)
    if place is None or (words[place] == "it" and _EMPTY_IT.search(" ".join(words))):
        return None
    earlier = mentions(words[:place], not_nouns)
    if words[place] in ("its", "his", "her", "their") and earlier and "the" in words[:place]:
        return None
    return None if any(mention.fits(_SUBJECT_OF[words[place]]) for mention in earlier) else place


def _node_mentions(dialog: Dialog, node: int, not_nouns: Set[str]) -> list[Mention]:
    if node == 0:
        return mentions(normalise(dialog.caption), not_nouns)
    question, answer = dialog.history[node - 1]
    return round_mentions(normalise(question), normalise(answer), not_nouns)


def _replaced(words: list[str], place: int, mention: Mention) -> str:
    after = words[place + 1 :]
    her_own = words[place] == "her" and after and after[0] not in PREPOSITIONS | AUXILIARIES | {"a", "the"}
    phrase = " ".join(mention.words)
    if her_own or words[place] in ("its", "his", "their"):
        phrase += "'" if phrase.endswith("s") else "'s"
    return " ".join([*words[:place], "the", phrase, *after])
