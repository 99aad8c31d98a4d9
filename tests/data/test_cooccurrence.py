import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

import dialoggraph as dg
from dialoggraph.data import Tokenizer
from dialoggraph.data.text.cooccurrence import cooccurrence_vectors, count_neighbours

TEXTS = st.lists(st.sampled_from(["red", "bus", "dog", "big", "sky"]), min_size=1, max_size=9).map(" ".join)


@given(st.lists(st.tuples(TEXTS, TEXTS, TEXTS), min_size=1, max_size=4))
def test_counts_equal_those_of_a_loop(texts):
    corpus = dg.read_dialogs([dg.Dialog(caption, [(question, answer)]) for caption, question, answer in texts])
    words = ["red", "bus", "dog", "big"]
    expected = np.zeros((4, 4))
    for caption, question, answer in texts:
        for said in (caption.split(), f"{question} {answer}".split()):
            for i, j in np.ndindex(len(said), len(said)):
                if 0 < abs(i - j) <= 5 and {said[i], said[j]} <= set(words):
                    expected[words.index(said[i]), words.index(said[j])] += 1 / abs(i - j)
    np.testing.assert_allclose(count_neighbours(corpus, Tokenizer(words)).toarray(), expected)


def test_words_with_the_same_neighbours_get_the_same_vector():
    rounds = [("what color", colour) for colour in ("red", "blue")] + [("how many", n) for n in ("two", "six")]
    corpus = dg.read_dialogs([dg.Dialog("alone", rounds)])
    tokenizer = Tokenizer.fit(corpus, 1)
    torch.manual_seed(0)
    vector = dict(zip(tokenizer.words, cooccurrence_vectors(corpus, tokenizer, 7), strict=True))
    assert vector["red"] @ vector["blue"] > 0.99
    assert abs(vector["red"] @ vector["two"]) < 0.7
    assert not vector["alone"].any()
