"""Questions that follow a change of topic, whose antecedent is known without labels.

In a corpus of dialogs nearly every "it" is the photo's main subject. A person who chats says "it" of whatever has
just come up, so the links also learn from stock questions that are put after a round names something new.
"""

from collections.abc import Iterator, Set

import numpy as np

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.data.text.pronouns import Rewrites
from dialoggraph.data.text.texts import Texts
from dialoggraph.models.vqa.mentions import round_mentions

_ELLIPSES = ("what color", "what kind", "how big")
_ABOUT_ONE = ("what color is it", "is it big", "where is it", "what is it made of", "what is on it", "is it old")
_ABOUT_MANY = ("what color are they", "are they big", "where are they", "what are they doing", "how many")
FOLLOW_UPS = (*_ELLIPSES, *_ABOUT_ONE, *_ABOUT_MANY)
# A topic lasts through this many rounds that name nothing else.
_TOPIC_ROUNDS = 3
_SHARE = 0.5


def with_follow_ups(corpus: Corpus, texts: Texts, rewrites: Rewrites, not_nouns: Set[str]) -> tuple[Texts, Rewrites]:
    """Return the result of `rewrite_with_pronouns`, in which half of the rounds after a new topic have a follow-up."""
    question = rewrites.question.copy()
    antecedents = [rewrites.antecedents[round_].tolist() for round_ in range(len(question))]
    rng = np.random.default_rng(0)
    for round_, node, is_plural in _new_topics(corpus, not_nouns):
        if rng.random() < _SHARE:
            chosen = rng.choice([*_ELLIPSES, *(_ABOUT_MANY if is_plural else _ABOUT_ONE)])
            question[round_] = len(texts) + FOLLOW_UPS.index(chosen)
            antecedents[round_] = [node]
    nodes = np.array([node for row in antecedents for node in row], int)
    texts = texts.extended(FOLLOW_UPS)
    return texts, Rewrites(texts.raw, question, Ragged(nodes, pointers([len(row) for row in antecedents])))


def _new_topics(corpus: Corpus, not_nouns: Set[str]) -> Iterator[tuple[int, int, bool]]:
    """Each round that comes after a new topic, with the node that named it, and whether it is a plural."""
    lexicon = list(corpus.texts.lexicon)

    def words(text: int) -> list[str]:
        return [lexicon[word] for word in corpus.texts.words[text].tolist()]

    for dialog in corpus.by_image.tolist():
        said = set(words(corpus.caption[dialog]))
        topic = None
        for node, round_ in enumerate(range(corpus.round_ptr[dialog], corpus.round_ptr[dialog + 1] - 1), 1):
            question = words(corpus.question[round_])
            answer = words(corpus.answer[round_])
            if things := [thing for thing in round_mentions(question, answer, not_nouns) if not thing.is_one_person]:
                # Beside a pronoun, a new noun leaves it open which of the two a later "it" means.
                is_new = things[0].words[-1] not in said and not {"it", "its"}.intersection(question)
                topic = (node, things[0].fits("they")) if is_new else None
            said.update(question, answer)
            if topic is not None and node - topic[0] < _TOPIC_ROUNDS:
                yield round_ + 1, *topic
