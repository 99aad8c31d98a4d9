"""From what a person types in one turn to rounds that the finder can weigh."""

import re

from dialoggraph.data.text.normalise import normalise
from dialoggraph.models.finder.probes import Probes
from dialoggraph.models.finder.wording import split_denials, subject, verdict

Line = tuple[str, str]

# "No, a cat" says more than no.
_WITH_MORE = re.compile(r"\s*([\w' ]+?)\s*(?:[,.;:!]\s*|\s(?=(?:but|and)\b))(?:(?:but|and)\s+)?(\w.*)", re.DOTALL)
_NO_THING = re.compile(r"\s*no\s+(?!(?:i|it|its|he|she|they|there|this|that|not|no|but|way|idea|clue)\b)\w", re.I)
_ABOUT_THE_PHOTO = re.compile(r"(any|(is|are) there|(can|do) you see|is it) (?!.*\b(other|another|else|more)\b)")
_COUNT = re.compile(r"(just |only )?(one|two|three|four|five|six|several|many|lots|a few|some|an? \w+ one)\b")


def read_remark(text: str) -> list[Line]:
    """Return a remark as a round without a question, and a round answered "no" for each thing that it denies."""
    rest, denied = split_denials(text)
    return [("", rest)] * bool(normalise(rest)) + [(question, "no") for question in denied]


def is_denial(question: str, answer: str) -> bool:
    """Whether a round says that the photo lacks something. "Any other dogs? No" does not deny dogs."""
    return verdict(answer) == "no" and bool(_ABOUT_THE_PHOTO.match(" ".join(normalise(question))))


def read_turn(question: str, answer: str | None, probes: Probes) -> list[Line]:
    """Return the rounds that a turn stands for. There are none for "I don't know".

    Args:
        question: What was asked, or an empty text for a remark.
        answer: Any text, or None.
        probes: The yes-or-no questions that are modelled. Any other answer to one of them is taken as a remark.
    """
    if answer is None or not question.strip():
        return read_remark(answer or "")
    said = verdict(answer)
    more = _WITH_MORE.fullmatch(answer)
    if said == "unknown":
        return read_remark(more[2]) if more and verdict(more[2]) == "other" else []
    if probes.find(question) is None:
        return [(question, answer)]
    if more and verdict(more[1]) in ("yes", "no"):
        return [(question, more[1]), *(read_remark(more[2]) if _says_more(more[2]) else [])]
    if _NO_THING.match(answer) and (denied := split_denials(answer)[1]):
        is_reply = [subject(other) for other in denied] == [subject(question)]
        return [(question, "no")] if is_reply else read_remark(answer)
    if said == "other":
        is_count = _COUNT.match(" ".join(normalise(answer)))
        return [(question, "yes")] if is_count else read_remark(answer)
    return [(question, answer)]


def _says_more(text: str) -> bool:
    return bool(_NO_THING.match(text)) or (verdict(text) == "other" and not _COUNT.fullmatch(" ".join(normalise(text))))
