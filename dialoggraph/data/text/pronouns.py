"""Questions whose antecedent is known without labels: "is the bus red" rewritten as "is it red"."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from dialoggraph.data.cache import cached
from dialoggraph.data.candidates import CACHED_FROM_ROUNDS
from dialoggraph.data.corpus import ABSENT, Corpus
from dialoggraph.data.ragged import Ragged, Strings, pointers
from dialoggraph.data.text.texts import PRONOUNS, Texts

MALE = frozenset("man boy guy gentleman male dude father dad groom".split())
FEMALE = frozenset("woman girl lady female mother mom bride".split())
PERSON = frozenset(
    (
        "person player skier surfer skateboarder snowboarder skater batter pitcher catcher umpire rider child kid "
        "baby toddler driver chef"
    ).split()
)
_PLURAL = frozenset("people men women children sheep cattle couple".split())
NOT_THINGS = frozenset("same other left right background foreground distance front back side top middle".split())
# After these words a noun phrase is a subject; after any other, an object.
_BEFORE_SUBJECT = frozenset("is are was were do does did can could has have would will if think say like".split())
_CASES = {
    "he": ("he", "him", "his"),
    "she": ("she", "her", "her"),
    "they": ("they", "them", "their"),
    "it": ("it", "it", "its"),
}
_MIN_NOUN_COUNT = 3


@dataclass(frozen=True, eq=False)
class Rewrites:
    """For each round, its rewritten ``question`` in ``texts`` (or ABSENT), and the nodes that say its noun."""

    texts: Strings
    question: np.ndarray
    antecedents: Ragged


class _Rewrite(NamedTuple):
    text: str
    noun: str


def rewrite_with_pronouns(corpus: Corpus) -> tuple[Texts, Rewrites]:
    """The corpus's texts with the rewritten questions at their end, and the rewrites with their ids there."""
    if len(corpus.question) < CACHED_FROM_ROUNDS:
        rewrites = _rewrite_all(corpus)
    else:
        key = f"pronouns {corpus.fingerprint()} {sha256(corpus.by_image.tobytes()).hexdigest()}"
        rewrites = cached(Rewrites, key, lambda: _rewrite_all(corpus))
    texts = corpus.texts.extended(list(rewrites.texts))
    question = np.where(rewrites.question == ABSENT, ABSENT, len(corpus.texts) + rewrites.question)
    return texts, Rewrites(texts.raw, question, rewrites.antecedents)


def _rewrite_all(corpus: Corpus) -> Rewrites:
    lexicon = list(corpus.texts.lexicon)
    flat, ptr = [lexicon[word] for word in corpus.texts.words.values.tolist()], corpus.texts.words.ptr.tolist()

    def words(text: int) -> list[str]:
        return [] if text == ABSENT else flat[ptr[text] : ptr[text + 1]]

    questions = {text: words(text) for text in np.unique(corpus.question).tolist()}
    nouns = _nouns(questions.values())
    options = {text: _rewrites(question, nouns) for text, question in questions.items()}

    added: dict[str, int] = {}
    rewritten, counts = np.full(len(corpus.question), ABSENT), np.zeros(len(corpus.question), int)
    antecedents: list[int] = []
    question, answer, starts = corpus.question.tolist(), corpus.answer.tolist(), corpus.round_ptr.tolist()
    for dialog, caption in enumerate(corpus.caption.tolist()):
        said = [set(words(caption))]
        for round_ in range(starts[dialog], starts[dialog + 1]):
            for text, noun in options[question[round_]] if len(said) > 1 else ():
                if nodes := [node for node, node_words in enumerate(said) if noun in node_words]:
                    rewritten[round_] = added.setdefault(text, len(added))
                    counts[round_] = len(nodes)
                    antecedents += nodes
                    break
            said.append({*questions[question[round_]], *words(answer[round_])})
    return Rewrites(Strings.of(added), rewritten, Ragged(np.array(antecedents, int), pointers(counts)))


def _nouns(questions: Iterable[list[str]]) -> set[str]:
    """Words that often end a question right after "the"."""
    endings = Counter(words[-1] for words in set(map(tuple, questions)) if words[-2:-1] == ("the",))
    return ({word for word, count in endings.items() if count >= _MIN_NOUN_COUNT} | MALE | FEMALE | PERSON) - NOT_THINGS


def _rewrites(words: list[str], nouns: set[str]) -> list[_Rewrite]:
    """The question with one "the ... noun" after another replaced by a pronoun that fits it."""
    if not PRONOUNS.isdisjoint(words):
        return []
    found = []
    for start in (place for place, word in enumerate(words) if word == "the"):
        end = next((place for place in (start + 1, start + 2) if nouns.intersection(words[place : place + 1])), None)
        if end is None:
            continue
        if nouns.intersection(words[end + 1 : end + 2]):  # "the fire hydrant"
            end += 1
        noun, owns = words[end], words[end + 1 : end + 2] == ["'s"]
        case = 2 if owns else 0 if start == 0 or words[start - 1] in _BEFORE_SUBJECT else 1
        found.append(
            _Rewrite(" ".join([*words[:start], _CASES[pronoun_for(noun)][case], *words[end + 1 + owns :]]), noun)
        )
    return found


def pronoun_for(noun: str) -> str:
    """The subject pronoun that stands for a noun: "he", "she", "they" or "it"."""
    if noun in _PLURAL or (noun.endswith("s") and not noun.endswith(("ss", "us"))):
        return "they"
    return "she" if noun in FEMALE else "he" if noun in MALE | PERSON else "it"
