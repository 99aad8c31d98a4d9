"""Rules for plain English: whether an answer says yes or no, what a question is about, and what a remark denies."""

import re
from functools import lru_cache
from typing import Literal

from dialoggraph.data.text.normalise import normalise

Verdict = Literal["yes", "no", "unknown", "other"]

_UNKNOWN = re.compile(
    r"(no idea|no clue|not sure|not certain|unsure|unknown|dunno|idk|maybe|perhaps|possibly|skip|pass"
    r"|hard to (tell|say)|(i )?(really )?(am not sure|(can|do) ?no?t (tell|say|know|remember|recall)"
    r"|forgot|have no idea))\b|$"
)
_NO = re.compile(
    r"(no|n|nope|nah|none|zero|nothing|nobody|not (really|at all|that i)|probably not"
    r"|i do ?no?t (think so|see any)|(it|there|they|he|she) (is|are|does|do) (not|no|none))\b"
)
_YES = re.compile(
    r"(yes|yeah|yep|yup|correct|of course)\b"
    r"|(y|sure|probably|i (think|believe) so|looks like it|(it|there|they) (is|are))$"
)
_FILLER = frozenset(
    "is are there any some a an the can could do does you see seen visible around nearby shown present taken "
    "in on at photo picture image pic anywhere out".split()
)
_SAME = {
    **dict.fromkeys(("people", "human", "anyone", "anybody", "someone", "somebody"), "person"),
    **dict.fromkeys(("children", "kid"), "child"),
    **dict.fromkeys(("day", "day time", "daylight"), "daytime"),
    **dict.fromkeys(("inside", "indoor"), "indoors"),
    **dict.fromkeys(("outside", "outdoor"), "outdoors"),
    **dict.fromkeys(("sunny day", "sunny outdoors"), "sunny"),
    **dict.fromkeys(("night time", "nighttime"), "night"),
    **{"men": "man", "women": "woman", "knive": "knife", "shelve": "shelf", "buse": "bus", "colour": "color"},
    **{"sofa": "couch", "television": "tv", "bike": "bicycle", "plane": "airplane", "fridge": "refrigerator"},
    **{"phone": "cell phone", "table": "dining table", "ball": "sport ball", "plant": "potted plant"},
}
_OPPOSITES = {"it outdoors": "it indoors", "it night": "it daytime", "it black and white": "it color"}
# "A no parking sign" denies nothing, and "not" counts only where it is said of the whole photo.
# What is denied ends with its clause, or where a place or a time begins.
_DENIAL = re.compile(
    r"""(?:\b(?:but|and|with)\s+)?
    (?:(?P<there>\bthere\s*(?:'s|is|are|was|were)\s*(?:no|not|n't)\s+)
      |(?P<it>(?:^|(?<=[,.;])\s*|\b(?:but|and)\s+|\bit\s*(?:'s|is|was)\s*)(?:not|n't)\s+)
      |(?<!\ba\ )(?<!\bthe\ )(?<!["'])\b(?:without\s+|no\s+(?!one\b|\w+\s+signs?\b)|(?P<nobody>(?=nobody|no\ one))))
    (?P<what>\w[\w' -]*?)(?=\s*(?:[^\w' -]|$)|\s(?:and|but|in|on|at|near|by|under|behind|with|next|that)\b)""",
    re.IGNORECASE | re.VERBOSE,
)


def verdict(answer: str | None) -> Verdict:
    """Say whether an answer means yes, no or "I don't know", or tells something else.

    >>> [verdict(text) for text in ("Yes, two", "not really", "no idea", "a red one")]
    ['yes', 'no', 'unknown', 'other']
    """
    words = " ".join(word for word in normalise(answer or "") if word != ",")
    if _UNKNOWN.match(words):
        return "unknown"
    return "no" if _NO.match(words) else "yes" if _YES.match(words) else "other"


@lru_cache(maxsize=2**14)
def subject(question: str) -> tuple[str, bool]:
    """Return what a yes-or-no question is about, in a form that paraphrases share, and whether it asks the opposite.

    >>> subject("Can you see any people?"), subject("is this outside")
    (('person', False), ('it indoors', True))
    """
    words = [word for word in normalise(question) if word != ","]
    # "Is it orange" asks something else than "is there an orange".
    opening = re.match(r"is (it|(this|the) (photo|picture|image|pic)|this)\b", " ".join(words))
    content = [_singular(word) for word in words[len(opening[0].split()) if opening else 0 :] if word not in _FILLER]
    phrase = " ".join(content)
    phrase = _SAME.get(phrase) or " ".join(same if " " not in (same := _SAME.get(w, w)) else w for w in content)
    phrase = _SAME.get(phrase, phrase)
    key = f"it {phrase}" if opening else phrase
    return _OPPOSITES.get(key, key), key in _OPPOSITES


def split_denials(remark: str) -> tuple[str, list[str]]:
    """Return a remark without what it denies, and the questions to which it thus answers no.

    A text encoder would take "no people" for a wish to see people.

    >>> split_denials("a street with no cars or buses at night, not blurry")
    ('a street at night', ['any cars', 'any buses', 'is it blurry'])
    """
    questions: list[str] = []

    def take_out(match: re.Match[str]) -> str:
        for thing in re.split(r"\s+n?or\s+", "people" if match["nobody"] is not None else match["what"]):
            noun = re.sub(r"^(any|an?) ", "", thing)
            questions.append(f"is it {thing}" if match["it"] and noun == thing else f"any {noun}")
        return " "

    rest = _DENIAL.sub(take_out, remark.replace("\u2019", "'"))
    return (" ".join(rest.split()).strip(" ,.;!") if questions else remark), questions


def _singular(word: str) -> str:
    if len(word) < 4 or word.endswith(("ss", "us")):
        return word
    return re.sub(r"(?<=ch|sh|ss)es$|(?<=x)es$|s$", "", re.sub(r"ies$", "y", word))
