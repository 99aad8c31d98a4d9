from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

import dialoggraph as dg
from dialoggraph.evaluation.guessing import with_shuffled_answers
from tests.samples import random_dialogs

VECTORS = np.random.default_rng(0).normal(size=(30, 4))


def games_with(ranks):
    dialogs = [dg.Dialog("c", [("q", "a")], game) for game in range(len(ranks))]
    return dg.Games(dg.read_dialogs(dialogs), dg.Pool(VECTORS), np.array(ranks))


def test_metrics_by_hand():
    games = games_with([[20, 1, 6], [4, 16, 16]])
    assert games["mpr"] == pytest.approx([60, 100 * (1 - 8.5 / 30), 100 * (1 - 11 / 30)])
    assert (games["r1"], games["hits1"], games["hits5"]) == ([0, 0.5, 0], [0, 0.5, 0.5], [0.5, 1, 1])
    assert (games["median_rank"], games["below_chance"]) == ([12, 8.5, 11], 1)
    assert games.by_round().r10.tolist() == [0.5, 0.5, 0.5]
    assert games.gain().difference["hits1"] == 0.5


@given(st.lists(st.lists(st.integers(1, 30), min_size=4, max_size=4), min_size=1, max_size=30), st.integers(1, 40))
def test_bri_is_the_trapezoid_mean_and_the_histogram_counts_each_game_once(ranks, bins):
    games, log_best = games_with(ranks), np.log([[min(row[: t + 1]) for t in range(4)] for row in ranks])
    assert games["bri"][1:] == pytest.approx([np.trapezoid(log_best[:, : t + 1]).mean() / t for t in (1, 2, 3)])
    table = games.histogram(bins)
    assert len(table) <= bins
    assert table.games.tolist() == [
        sum(a <= row[-1] <= b for row in ranks) for a, b in zip(table["first"], table["last"], strict=True)
    ]
    assert table.games.sum() == len(ranks)


def test_intervals_match_the_standard_error_and_are_paired_in_a_gain():
    ranks = np.random.default_rng(1).integers(3, 31, size=(30, 1)) - [0, 2]
    games = games_with(ranks)
    row = games.intervals().loc["mpr", 1]
    assert row.high - row.low == pytest.approx(2 * 1.96 * (100 * ranks[:, 1] / 30).std() / 30**0.5, rel=0.1)
    assert games.gain().loc["mpr"].tolist() == pytest.approx([200 / 30] * 3)
    assert games.gain(games).loc["mpr"].tolist() == [0, 0, 0]
    with pytest.raises(dg.InputError, match="not about the same images"):
        games.gain(games_with(ranks[:5]))


def test_density_is_the_mean_distance_to_20_neighbours():
    games = games_with(np.random.default_rng(2).integers(1, 31, size=(25, 2)))
    expected = np.sort(cdist(VECTORS[:25], VECTORS, "cosine"))[:, 1:21].mean(1)
    np.testing.assert_allclose(games.table().density, expected, atol=1e-6)
    assert games.density_correlation()[0] == pytest.approx(
        np.corrcoef(rankdata(expected), rankdata(games.ranks[:, 1]))[0, 1]
    )


def test_diversity_by_hand_and_at_equal_size():
    bots = [
        dg.Dialog("c", [("Is it red?", "no"), ("is it red", "no")]),
        dg.Dialog("c", [("any, dog", "no"), ("is it big", "no")]),
    ]
    people = [dg.Dialog("c", [(f"{a} {b}", "yes") for b in "xyz"]) for a in "abcdef"]
    table = dg.diversity({"bots": bots, "people": people})
    assert table.loc["bots"].tolist() == pytest.approx([100 * 6 / 11, 75, 50, 2, 2])
    assert table.loc["people"].tolist() == pytest.approx([50, 100, 0, 2, 2])


@given(st.lists(st.integers(1, 4), min_size=1, max_size=6))
def test_shuffling_moves_every_answer_to_the_same_round_of_another_game(lengths):
    dialogs = [
        dg.Dialog(d.caption, [(q, f"{d.image_id} {t}") for t, (q, _) in enumerate(d.history)], d.image_id)
        for d in random_dialogs(lengths)
    ]
    shuffled = list(with_shuffled_answers(dg.read_dialogs(dialogs)))
    assert Counter(a for d in shuffled for _, a in d.history) == Counter(a for d in dialogs for _, a in d.history)
    for old, new in zip(dialogs, shuffled, strict=True):
        for t, (before, after) in enumerate(zip(old.history, new.history, strict=True)):
            assert (after[0], after[1].split()[1]) == (before[0], str(t))
            assert (after == before) == (sum(length > t for length in lengths) == 1)
