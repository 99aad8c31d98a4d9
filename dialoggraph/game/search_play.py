"""Games in which a finder asks, through the same search that a person uses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from tqdm import tqdm

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.images.pool import Pool
from dialoggraph.data.io.records import corpus_of_openings
from dialoggraph.evaluation.games import Games
from dialoggraph.game.photo_search import PhotoSearch
from dialoggraph.nn.retrieval import ranks_among
from dialoggraph.vision.photo_index import GivenIndex, Indexed

if TYPE_CHECKING:
    from dialoggraph.models.finder.finder import Finder


def play_searches(
    finder: Finder,
    answer: Callable[[Dialog, str], str],
    openings: Corpus,
    pool: Pool,
    rounds: int,
    questions: Sequence[str] | None = None,
    choose: Callable[[PhotoSearch], str | None] = PhotoSearch.ask,
) -> Games:
    """Play a game from each dialog's caption. A game ends early when nothing is worth asking.

    Args:
        finder: The questioner.
        answer: Answers a question, given the dialog so far with its ``image_id``.
        openings: The captions and the targets.
        pool: The images to rank.
        rounds: The most questions in a game.
        questions: The questions to choose from; by default the finder's own.
        choose: Returns a search's next question.
    """
    index = GivenIndex(Indexed(pool.keys, pool.vectors))
    ranks = np.empty((len(openings), rounds + 1), np.int64)
    dialogs = []
    for game, target in enumerate(tqdm(pool.rows_of(openings), "playing", leave=False, disable=None, delay=1)):
        dialog = openings[game]
        search = PhotoSearch(finder, index, dialog.caption, questions)
        dialog = Dialog(dialog.caption, (), dialog.image_id)
        scores = [search.scores]
        while len(dialog.history) < rounds and (question := choose(search)) is not None:
            pair = question, answer(dialog, question)
            search.add(*pair)
            scores.append(search.scores)
            dialog = Dialog(dialog.caption, [*dialog.history, pair], dialog.image_id)
        found = ranks_among(torch.stack(scores) / finder.settings.sharpness, np.full(len(scores), target), pool)
        ranks[game] = np.pad(found, (0, rounds + 1 - len(found)), mode="edge")
        dialogs.append(dialog)
    return Games(corpus_of_openings(dialogs, "the games"), pool, ranks)
