"""Questions whose antecedent is known without labels: "is the bus red" rewritten as "is it red"."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dialoggraph.data.corpus import ABSENT, Corpus
from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.data.texts import PRONOUNS, Texts

_MALE = frozenset("man boy guy gentleman male dude father dad groom".split())
_FEMALE = frozenset("woman girl lady female mother mom bride".split())
_PERSON = frozenset(
    (
        "person player skier surfer skateboarder snowboarder skater batter pitcher catcher umpire rider child kid "
        "baby toddler driver chef"
    ).split()
)
_PLURAL = frozenset("people men women children sheep cattle couple".split())
_NOT_THINGS = frozenset("same other left right background foreground distance front back side top middle".split())
# After these words a noun phrase is a subject; after any other, an object.
_BEFORE_SUBJECT = frozenset("is are was were do does did can could has have would will if think say like".split())
_CASES = {
    "he": ("he", "him", "his"),
    "she": ("she", "her", "her"),
    "they": ("they", "them", "their"),
    "it": ("it", "it", "its"),
}
_MIN_NOUN_COUNT = 3


class Rewrites(NamedTuple):
    """For each round, the rewritten question's text id (or ABSENT), and the earlier nodes that say its noun."""

    question: np.ndarray
    antecedents: Ragged


class _Rewrite(NamedTuple):
    text: str
    noun: str


def rewrite_with_pronouns(corpus: Corpus) -> tuple[Texts, Rewrites]:
    """The corpus's texts with the rewritten questions added, and which rounds have one."""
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
                    rewritten[round_] = len(corpus.texts) + added.setdefault(text, len(added))
                    counts[round_] = len(nodes)
                    antecedents += nodes
                    break
            said.append({*questions[question[round_]], *words(answer[round_])})
    nodes_of = Ragged(np.array(antecedents, int), pointers(counts))
    return corpus.texts.extended(list(added)), Rewrites(rewritten, nodes_of)


def _nouns(questions: Iterable[list[str]]) -> set[str]:
    """Words that often end a question right after "the"."""
    endings = Counter(words[-1] for words in set(map(tuple, questions)) if words[-2:-1] == ("the",))
    return (
        {word for word, count in endings.items() if count >= _MIN_NOUN_COUNT} | _MALE | _FEMALE | _PERSON
    ) - _NOT_THINGS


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
        found.append(_Rewrite(" ".join([*words[:start], _CASES[_pronoun(noun)][case], *words[end + 1 + owns :]]), noun))
    return found


def _pronoun(noun: str) -> str:
    if noun in _PLURAL or (noun.endswith("s") and not noun.endswith(("ss", "us"))):
        return "they"
    return "she" if noun in _FEMALE else "he" if noun in _MALE | _PERSON else "it"
