import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import dialoggraph as dg
from dialoggraph.data.images import pool as pools
from dialoggraph.errors import InputError
from dialoggraph.nn import retrieval


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 9), st.booleans())
def test_ranks_in_blocks_equal_sorted_distances_with_copies_in_shuffled_order(seed, size, block, held):
    rng = np.random.default_rng(seed)
    distinct, copy_of = rng.normal(size=(size // 2 + 1, 5)), rng.integers(size // 2 + 1, size=size)
    queries, targets = rng.normal(size=(7, 5)), rng.integers(size, size=7)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pools, "BLOCK_IMAGES", block)
        patch.setattr(pools, "HELD_BYTES", 10**9 * held)
        patch.setattr(retrieval, "QUERIES_AT_ONCE", 3)
        pool = dg.Pool(distinct[copy_of] * rng.uniform(1, 9, (size, 1)))
        found = retrieval.ranks_in_pool(torch.tensor(queries), targets, pool)
        cosines = retrieval.cosines_to_pool(torch.tensor(queries), pool)
    distances = cdist(unit(queries), unit(distinct))[:, copy_of[list(map(int, pool.keys))]]
    orders = [np.lexsort((pool.tie_order, row)).tolist() for row in distances]
    assert found.tolist() == [order.index(target) + 1 for order, target in zip(orders, targets, strict=True)]
    assert found.tolist() == retrieval.ranks_among(cosines, targets, pool).tolist()
    assert [retrieval.in_order(row, pool).tolist() for row in cosines] == orders


def test_a_guess_that_says_nothing_lands_at_chance():
    pool = dg.Pool(np.random.default_rng(0).normal(size=(50, 4)))
    ranks = retrieval.ranks_in_pool(torch.zeros(50, 4), np.arange(50), pool)
    assert sorted(ranks) == list(range(1, 51)) != ranks.tolist()


def test_an_images_vector_is_the_mean_of_its_unit_regions():
    pool = dg.Pool({"cat.jpg": [[3, 0], [0, 0], [0, 100]], 7: [0, -2]})
    np.testing.assert_allclose(pool.vectors, [[0, -1], [0.5**0.5] * 2], atol=1e-6)
    assert [pool.image_id(row) for row in range(2)] == [7, "cat"]


@pytest.mark.parametrize(
    ("images", "ids", "cause"),
    [
        (np.ones(3), None, "must have the shape"),
        ({1: [1]}, [2], "image 2: it is in the pool"),
        ({1: [1]}, [], "no images"),
    ],
)
def test_a_faulty_pool_is_refused(images, ids, cause):
    with pytest.raises(dg.InputError, match=cause):
        dg.Pool(images, ids)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_guess_that_is_no_number_is_refused(value):
    pool = dg.Pool(torch.eye(3))
    guess = torch.tensor([[value, 0, 1]])
    for rank in (
        lambda: retrieval.ranks_in_pool(guess, np.array([0]), pool),
        lambda: retrieval.cosines_to_pool(guess, pool),
        lambda: retrieval.largest_cosines(guess, pool, 1),
        lambda: retrieval.ranks_among(guess * 0, np.array([2]), pool),
        lambda: retrieval.in_order(guess[0] * 0, pool),
    ):
        with pytest.raises(InputError, match="NaN"):
            rank()


@pytest.mark.parametrize("score", [0.0, 1e4, torch.inf, -torch.inf])
def test_a_guesser_that_tells_nothing_apart_is_at_chance(score):
    pool = dg.Pool(torch.eye(12))
    targets = np.arange(12)
    assert sorted(retrieval.ranks_in_pool(torch.zeros(12, 12), targets, pool)) == list(range(1, 13))
    assert sorted(retrieval.ranks_among(torch.full((12, 12), score), targets, pool)) == list(range(1, 13))


def test_the_rows_of_a_matrix_keep_their_order():
    pool = dg.Pool(torch.eye(12))
    assert [pool.image_id(row) for row in range(12)] == list(range(12))
    assert torch.equal(pool.vectors, torch.eye(12))


def test_a_name_with_two_suffixes_is_in_the_pool():
    store = dg.open_features({"scan.png.jpg": [1, 0], "scan.png": [0, 1]})
    corpus = dg.read_dialogs([dg.Dialog("c", [("q", "a")], name) for name in ("scan.png.jpg", "scan.png")])
    pool = dg.Pool.of_dialogs(corpus, store)
    assert pool.take(pool.rows_of(corpus)).tolist() == [[1, 0], [0, 1]]
    assert [pool.row_of(pool.image_id(row)) for row in range(2)] == [0, 1]
