"""How varied the questions of a set of games are."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs


def diversity(dialogs: Mapping[str, DialogSource], seed: int = 0) -> pd.DataFrame:
    """A table with a row of percentages for each named set of games.

    ``lexical_diversity`` is distinct words over all words of the questions, ``question_diversity`` distinct over all
    questions, and ``games_with_repeats`` the games that ask something twice. All three depend on size, so each set
    is cut to the same number of ``games``, drawn at random, and to the same number of ``rounds``.

    Args:
        dialogs: Each set of games by its name.
        seed: Seeds the draw of games.
    """
    corpora = {name: read_dialogs(source) for name, source in dialogs.items()}
    games = min(map(len, corpora.values()))
    rounds = min(int(np.diff(corpus.round_ptr).max()) for corpus in corpora.values())
    rows = {}
    for name, corpus in corpora.items():
        asked = corpus.rounds_of(np.random.default_rng(seed).permutation(corpus.by_image)[:games])
        rows[name] = _measures(corpus, asked[corpus.position[asked] < rounds]) | {"games": games, "rounds": rounds}
    return pd.DataFrame.from_dict(rows, orient="index")


def _measures(corpus: Corpus, rounds: np.ndarray) -> dict[str, float]:
    words = corpus.texts.words.take(corpus.question[rounds]).values
    asked = pd.DataFrame({"game": corpus.dialog_of[rounds], "form": corpus.texts.form[corpus.question[rounds]]})
    # Commas are tokens to a model, but not words.
    words = words[np.array([word != "," for word in corpus.texts.lexicon])[words]]
    return {
        "lexical_diversity": 100 * len(np.unique(words)) / max(len(words), 1),
        "question_diversity": 100 * asked.form.nunique() / len(asked),
        "games_with_repeats": 100 * asked.game[asked.duplicated()].nunique() / asked.game.nunique(),
    }
