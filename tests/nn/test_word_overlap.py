import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

import dialoggraph as dg
from dialoggraph.nn.word_overlap import EdgeCues
from tests.samples import random_dialogs, untrained


@given(st.lists(st.integers(1, 5), min_size=1, max_size=3), st.integers(0, 100))
def test_cues_count_shared_words_as_sets_do(lengths, seed):
    model, corpus = untrained("plus", images=False), dg.read_dialogs(random_dialogs(lengths, seed))
    torch.nn.init.zeros_(model.cues.weigh.weight)
    torch.nn.init.constant_(model.cues.weigh.bias, 30)  # every word weighs 1
    graph = model.encode(model.collator(corpus)(model.dataset(corpus, "all").graphs(np.arange(sum(lengths)))))
    words = [set(row) - {0} for row in graph.words.tolist()]
    counts = graph.edge_attr[:, 2 * EdgeCues.PLACES :: EdgeCues.WEIGHTS].tolist()
    for (j, i), found in zip(graph.edge_index.T.tolist(), counts, strict=True):
        first, end = graph.ptr[graph.batch[j] :][:2].tolist()
        earlier, later = set().union(*words[first:j]), set().union(*words[j + 1 : end - 1])
        kinds = words[j] & words[i], words[j] & words[first] if j > first else (), words[j] - earlier, words[j] & later
        assert found == list(map(len, kinds))
