"""The things that a caption or a round mentions, found without a parser."""

from collections import Counter
from collections.abc import Sequence, Set
from itertools import takewhile
from typing import NamedTuple

from dialoggraph.data.text.pronouns import FEMALE, MALE, NOT_THINGS, PERSON, pronoun_for
from dialoggraph.data.text.texts import PRONOUNS, Texts

ARTICLES = frozenset("a an the any some his her their its".split())
AUXILIARIES = frozenset("is are was were do does did can could has have had would will be been being".split())
PREPOSITIONS = frozenset(
    (
        "in on at of with by near next to from for under over behind beside besides around inside outside above "
        "below between into onto through along across against up down off out about like without atop underneath"
    ).split()
)
NUMBERS = frozenset("one two three four five six seven eight nine ten several few many lots".split())
COLOURS = frozenset(
    "black white red green blue yellow brown gray grey orange pink purple silver gold tan beige".split()
)
NEGATIONS = frozenset("no not nope none zero nothing nobody never nah".split())
_EXISTENCE = frozenset("a an any there see".split())
_FUNCTION_WORDS = frozenset(
    (
        "what which who where when why how there here this that these those i you we me my your and or but if as so "
        "than while other another else each all both more most much very just only also too yes yeah yep ok maybe "
        "see tell say think look looks seem seems appear appears anything something anyone someone anybody , 's"
    ).split()
).union(ARTICLES, AUXILIARIES, PREPOSITIONS, NUMBERS, NEGATIONS, PRONOUNS)
# Nouns that a pronoun is not taken to mean: the photo itself, its conditions, properties, and amounts.
_ABSTRACT = NOT_THINGS.union(
    (
        "photo photograph picture pic image scene shot view weather day daytime night time season color colors colour "
        "colours kind kinds type types sort size shape age breed brand gender race number name style material group "
        "bunch lot pair couple herd flock row close closeup part piece bit thing things way air "
        "little open cut overcast blonde twenty thirty forty fifty pose stands area place"
    ).split()
)
_SOMEBODY = MALE | FEMALE | PERSON
_PEOPLE = {f"{noun}s" for noun in _SOMEBODY} | {"people", "men", "women", "children", "ladies", "adults"}
_MIN_COUNT = 8
_MIN_HEAD_SHARE = 0.02
_LONGEST_PHRASE = 3


class Mention(NamedTuple):
    """A noun phrase without its article: its ``words``, of which the last is the noun."""

    words: tuple[str, ...]

    @property
    def is_one_person(self) -> bool:
        """Whether this is a single person."""
        return self.words[-1] in _SOMEBODY

    @property
    def is_people(self) -> bool:
        """Whether this is several persons."""
        return self.words[-1] in _PEOPLE

    def fits(self, pronoun: str) -> bool:
        """Say whether "he", "she", "it" or "they" can mean this."""
        noun = self.words[-1]
        return pronoun in ("he", "she") if noun in PERSON else pronoun == pronoun_for(noun)


def words_that_are_not_nouns(texts: Texts) -> set[str]:
    """Return the common words that hardly ever stand alone between an article and the end of a phrase."""
    said: Counter[str] = Counter()
    heads: Counter[str] = Counter()
    openers = ARTICLES | {"wearing"}
    closers = AUXILIARIES | PREPOSITIONS | {"", "'s"}
    lexicon = list(texts.lexicon)
    for text in range(len(texts)):
        words = [lexicon[word] for word in texts.words[text].tolist()]
        said.update(words)
        for before, word, after in zip(words, words[1:], [*words[2:], ""], strict=False):
            heads[word] += before in openers and after in closers
    common = (word for word, count in said.items() if count >= _MIN_COUNT)
    return {word for word in common if heads[word] < _MIN_HEAD_SHARE * said[word]} - _SOMEBODY


def mentions(words: Sequence[str], not_nouns: Set[str]) -> list[Mention]:
    """Return a text's noun phrases in order. A word that was never seen is taken for a noun.

    >>> [" ".join(found.words) for found in mentions("a red bus near two tall trees".split(), {"red", "tall"})]
    ['red bus', 'tall trees']
    """
    found = []
    start = 0
    while start < len(words):
        run = list(takewhile(lambda word: word not in _FUNCTION_WORDS, words[start:]))
        # In "is the cat orange", the last word is what is asked.
        is_predicate = start == 2 and words[0] in ("is", "are") and words[1] == "the" and len(words) == 2 + len(run)
        found += _phrases(run[:-1] if is_predicate and len(run) > 1 else run, not_nouns)
        start += len(run) + 1
    return [mention for mention in found if mention.words[-1] not in _ABSTRACT]


def round_mentions(question: Sequence[str], answer: Sequence[str], not_nouns: Set[str]) -> list[Mention]:
    """Return what a round says is there, with what it is mainly about first."""
    asked = mentions(question, not_nouns)
    told = mentions(list(takewhile(lambda word: word not in NEGATIONS, answer)), not_nouns)
    if not NEGATIONS.isdisjoint(answer[:4]):
        # "No" denies "a dog" and "can you see the dog", but not the dog of "is the dog big".
        opening = next((word for word in question if word in _EXISTENCE or word == "the"), None)
        is_given = opening == "the" and "visible" not in question
        return [*(asked[:1] if is_given else []), *told]
    asks_for_thing = question[:1] in (["what"], ["who"], ["anything"]) and _ABSTRACT.isdisjoint(question[1:2])
    return [*told, *asked] if asks_for_thing else [*asked, *told]


def _phrases(run: Sequence[str], not_nouns: Set[str]) -> list[Mention]:
    """Split a run of content words. A phrase ends at the last of some nouns in a row, or at a plural."""
    found: list[Mention] = []
    start = 0
    for place, word in enumerate(run):
        if word.endswith("ing") and word in not_nouns:
            start = place + 1
        if word in not_nouns or (word in COLOURS and len(run) > 1):
            continue
        following = run[place + 1] if place + 1 < len(run) else None
        if following is None or _ends_phrase(word, following, not_nouns):
            found.append(Mention(tuple(run[start : place + 1][-_LONGEST_PHRASE:])))
            start = place + 1
    return found


def _ends_phrase(noun: str, following: str, not_nouns: Set[str]) -> bool:
    is_person = noun in MALE | FEMALE
    return is_person or pronoun_for(noun) == "they" or following in not_nouns or following in COLOURS
