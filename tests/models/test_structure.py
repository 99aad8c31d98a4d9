import pickle

import numpy as np

import dialoggraph as dg

DIALOG = dg.Dialog("a desk", [("any cat", "no"), ("any dog", "yes")])
INTO_QUERY = [[0.1], [0.2], [0.7]]


def test_the_edges_into_the_query_alone_fill_only_its_row():
    structure = dg.Structure.of_round(DIALOG, "is it big", np.array(INTO_QUERY))
    assert structure.matrix().tolist() == [[0] * 4] * 3 + [[0.1, 0.2, 0.7, 0]]


def test_used_weights_hold_each_rounds_own_edges_and_are_computed_once_when_needed():
    calls = []

    def earlier():
        calls.append(1)
        return [np.array([[0.4], [0.6]])]

    all_pairs = np.array([[1 / 3]] * 9 + INTO_QUERY)
    structure = dg.Structure.of_round(DIALOG, "is it big", all_pairs).with_earlier(earlier)
    assert structure.matrix()[1].tolist() == [1 / 3, 0, 1 / 3, 1 / 3]
    assert calls == []
    expected = [[[0] * 4, [0] * 4, [0.4, 0.6, 0, 0], [0.1, 0.2, 0.7, 0]]]
    assert pickle.loads(pickle.dumps(structure)).used_weights.tolist() == expected
    assert structure.used_weights.tolist() == expected
    assert calls == [1]
