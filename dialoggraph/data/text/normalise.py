"""Text to words, as Zheng et al. do it: lower case, digits to words, contractions expanded.

A model's vocabulary only has a meaning under the rules that it was made with, so rules are numbered and never change.
Rules 1 drop accents, marks, signs and symbols. Rules 2 keep them, and split scripts that are written without spaces.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import regex

NEWEST_RULES = 2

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
_PIECE_1 = re.compile(r"\d+(?:,\d{3}(?!\d))*|[^\W\d_]+(?:'[^\W\d_]+){0,2}|'s\b|,")

# Chinese and Japanese, and the scripts of South East Asia (Thai, Lao, Khmer, Burmese and others).
_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Line_Break=SA}]&&[\p{L}\p{Nl}\p{M}]]"
_LETTER = rf"[[\p{{L}}\p{{Nl}}]--{_UNSPACED}]"
_WORD = rf"{_LETTER}[{_LETTER}\p{{M}}]*"
_PIECE_2 = regex.compile(
    rf"""
      (?P<word>{_WORD}(?:'{_WORD}){{0,2}}|'s\b|,)
    | (?P<number>\d+(?:,\d{{3}}(?!\d))*)
    | (?<![{_LETTER}.])\.(?P<decimals>\d+)
    | (?<![{_LETTER}\d%°-])(?P<minus>[-\u2013\u2212])(?=\p{{Sc}}?\.?\d)
    | (?<=\d)(?P<slash>[/\u2044])(?=\d)
    | \p{{Katakana}}[\p{{Katakana}}\u30fc\p{{M}}]*
    # A character with its marks, and in Thai and Lao with the vowels that are written before and after it.
    | \p{{Logical_Order_Exception}}?(?={_UNSPACED})\X(?:[\u0e30\u0e32\u0eb0\u0eb2]\p{{M}}*)*
    | (?=[\p{{Sc}}\p{{Sm}}\p{{So}}\p{{No}}%\u2030\#^])\X
    | [:;]-?[()]
    """,
    regex.VERBOSE | regex.VERSION1,
)
# Joiners, soft hyphens and variation selectors. Tag characters stay, since they tell one flag from another.
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}--[\U000e0020-\U000e007f]]", regex.VERSION1)
_RAISED = regex.compile(r"[\p{Decomposition_Type=Super}&&\p{No}]+", regex.VERSION1)
_FRACTION = regex.compile(r"\p{Decomposition_Type=Fraction}")
_NEEDLESS_SPACE = regex.compile(rf"(?<={_UNSPACED}) (?={_UNSPACED})", regex.VERSION1)


def normalise(text: str, rules: int = NEWEST_RULES) -> list[str]:
    """The words of a text, without case and without any punctuation but commas.

    Args:
        text: Any text.
        rules: The number of the rules to apply, 1 or 2.

    >>> normalise("Isn't the CAFÉ's sign -2.5 ft?")
    ['is', 'not', 'the', 'café', "'s", 'sign', 'minus', 'two', 'point', 'five', 'ft']
    >>> normalise("Isn't the CAFÉ's sign -2.5 ft?", rules=1)
    ['is', 'not', 'the', 'cafe', "'s", 'sign', 'two', 'five', 'ft']
    """
    words_in = _WORDS_IN[rules]
    return [word for chunk in text.split() for word in words_in(chunk)]


def join_words(words: Sequence[str], rules: int = NEWEST_RULES) -> str:
    """A text that `normalise` reads back as these words, with no spaces in scripts that are written without them.

    >>> join_words(["两", "只", "cats"])
    '两只 cats'
    """
    spaced = " ".join(words)
    if spaced.isascii():
        return spaced
    closed = _NEEDLESS_SPACE.sub("", spaced)
    return closed if normalise(closed, rules) == list(words) else spaced


@lru_cache(maxsize=2**17)
def _words_by_rules_1(chunk: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKD", chunk.translate(_APOSTROPHES)).casefold()
    if not plain.isascii():
        plain = "".join(letter for letter in plain if unicodedata.category(letter) not in ("Mn", "Cf"))
    return tuple(word for piece in _PIECE_1.findall(plain) for word in _spell_out(piece))


@lru_cache(maxsize=2**17)
def _words_by_rules_2(chunk: str) -> tuple[str, ...]:
    plain = chunk.translate(_APOSTROPHES)
    if not plain.isascii():
        # Folding alone would turn 10² into 102, and 1½ into 11/2.
        plain = _FRACTION.sub(r" \g<0>", _RAISED.sub(r"^\g<0>", _INVISIBLE.sub("", plain)))
        plain = unicodedata.normalize("NFKC", plain).replace("İ", "i")
    # Not casefold, which merges words such as Maße and Masse.
    return tuple(word for piece in _PIECE_2.finditer(plain.lower()) for word in _words_of_piece(piece))


_WORDS_IN = {1: _words_by_rules_1, 2: _words_by_rules_2}
RULES = tuple(_WORDS_IN)


def _words_of_piece(piece: regex.Match) -> tuple[str, ...]:
    match piece.lastgroup:
        case "number" if int(piece[0][0]) == 0:
            return _digits(piece[0].replace(",", ""))
        case "word" | "number":
            return _spell_out(piece[0])
        case "decimals":
            return ("point", *_digits(piece["decimals"]))
        case "minus" | "slash":
            return (piece.lastgroup,)
    return (piece[0],)


def _spell_out(piece: str) -> tuple[str, ...]:
    if piece[0].isdecimal():
        digits = piece.replace(",", "")
        return _number(int(digits)) if len(digits) <= 6 else _digits(digits)
    if piece in _IRREGULAR:
        return _IRREGULAR[piece]
    for ending, word in _ENDINGS.items() if "'" in piece else ():
        if piece.endswith(ending) and (stem := piece.removesuffix(ending)):
            return (*_spell_out(stem), "is" if ending == "'s" and stem in _TAKE_IS else word)
    return (piece,)


def _digits(digits: str) -> tuple[str, ...]:
    return tuple(_SMALL[int(digit)] for digit in digits)


def _number(value: int) -> tuple[str, ...]:
    if value < 20:
        return (_SMALL[value],)
    unit = 1000 if value >= 1000 else 100 if value >= 100 else 10
    count, rest = divmod(value, unit)
    head = (_TENS[count - 2],) if unit == 10 else (*_number(count), "thousand" if unit == 1000 else "hundred")
    return head + (_number(rest) if rest else ())
