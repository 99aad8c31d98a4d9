"""Text to words, as Zheng et al. do it: lower case, digits to words, contractions expanded."""

import re
import unicodedata
from functools import lru_cache

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_IRREGULAR = {
    "can't": ("can", "not"),
    "cannot": ("can", "not"),
    "won't": ("will", "not"),
    "shan't": ("shall", "not"),
    "ain't": ("is", "not"),
    "let's": ("let", "us"),
}
_ENDINGS = {"n't": "not", "'re": "are", "'ve": "have", "'ll": "will", "'m": "am", "'d": "would", "'s": "'s"}
# After any other word, 's is taken for a possessive.
_TAKE_IS = frozenset(("it", "he", "she", "that", "there", "here", "what", "who", "where", "how", "when"))
_APOSTROPHES = str.maketrans(dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'"))
_PIECE = re.compile(r"\d+(?:,\d{3}(?!\d))*|[^\W\d_]+(?:'[^\W\d_]+){0,2}|'s\b|,")


def normalise(text: str) -> list[str]:
    """The words of a text. Accents go, and so does all punctuation but commas.

    >>> normalise("Isn't the CAFÉ's sign 21 ft?")
    ['is', 'not', 'the', 'cafe', "'s", 'sign', 'twenty', 'one', 'ft']
    """
    return [word for chunk in text.split() for word in _words_in(chunk)]


@lru_cache(maxsize=2**17)
def _words_in(chunk: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKD", chunk.translate(_APOSTROPHES)).casefold()
    if not plain.isascii():
        plain = "".join(letter for letter in plain if unicodedata.category(letter) not in ("Mn", "Cf"))
    return tuple(word for piece in _PIECE.findall(plain) for word in _spell_out(piece))


def _spell_out(piece: str) -> tuple[str, ...]:
    if piece[0].isdecimal():
        digits = piece.replace(",", "")
        return _number(int(digits)) if len(digits) <= 6 else tuple(_SMALL[int(digit)] for digit in digits)
    if piece in _IRREGULAR:
        return _IRREGULAR[piece]
    for ending, word in _ENDINGS.items() if "'" in piece else ():
        if piece.endswith(ending) and (stem := piece.removesuffix(ending)):
            return (*_spell_out(stem), "is" if ending == "'s" and stem in _TAKE_IS else word)
    return (piece,)


def _number(value: int) -> tuple[str, ...]:
    if value < 20:
        return (_SMALL[value],)
    unit = 1000 if value >= 1000 else 100 if value >= 100 else 10
    count, rest = divmod(value, unit)
    head = (_TENS[count - 2],) if unit == 10 else (*_number(count), "thousand" if unit == 1000 else "hundred")
    return head + (_number(rest) if rest else ())
