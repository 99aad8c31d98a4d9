import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.data.text import text_table
from dialoggraph.data.text.text_table import TextTable
from dialoggraph.nn.kernels.dropout import Dropout
from dialoggraph.nn.text import lstm_methods
from dialoggraph.nn.text.lstm_methods import by_packing, by_tree
from dialoggraph.nn.text.text_encoder import TextEncoder

sequences = st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=6), min_size=1, max_size=25)


def table_of(texts, block=1024):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_table, "BLOCK_NODES", block)
        return TextTable.of(Ragged(np.concatenate(texts), pointers([len(text) for text in texts])))


@given(sequences)
def test_the_tree_has_one_node_for_each_distinct_prefix(texts):
    table, rows = table_of(texts)
    assert len(table.tree.word) == len({tuple(text[:end]) for text in texts for end in range(1, len(text) + 1)})
    assert len(table.tokens) == len(set(map(tuple, texts)))
    assert [[token for token in table.tokens[row].tolist() if token] for row in rows] == texts


@given(sequences, st.sampled_from([1, 2, 3, 1024]), st.integers(1, 3))
def test_states_and_gradients_equal_torchs_lstm(texts, block, layers):
    torch.manual_seed(0)
    encoder = TextEncoder(5, 3, 4, layers).double()
    table, rows = table_of(texts, block)
    words, mask = encoder(table).words(torch.from_numpy(rows))
    expected = torch.cat([encoder.lstm(encoder.embedding(torch.tensor(text)))[0] for text in texts])
    torch.testing.assert_close(words[mask], expected)

    direction, parameters = torch.randn_like(expected), list(encoder.parameters())
    gradients = (torch.autograd.grad(states, parameters, direction) for states in (words[mask], expected))
    torch.testing.assert_close(*gradients)


def test_bf16_stays_close_to_fp32_even_for_a_parent_with_many_children():
    torch.manual_seed(0)
    encoder = TextEncoder(2000, 16, 16, 2)
    table, _ = table_of([[2, word] for word in range(2, 2000)])

    def gradient(bf16):
        with torch.autocast("cpu", enabled=bf16):
            total = encoder(table).vectors.sum()
        return torch.cat([part.flatten() for part in torch.autograd.grad(total, list(encoder.parameters()))])

    exact = gradient(False)
    assert 0 < (gradient(True) - exact).norm() < 0.02 * exact.norm()


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(p):
    torch.manual_seed(0)
    x = torch.ones(1001, 99)
    dropped = Dropout(p)(x)
    assert (dropped == 0).float().mean() == pytest.approx(p, abs=0.005)
    assert dropped.max() == pytest.approx(1 / (1 - p))
    assert Dropout(p).eval()(x) is x


@given(sequences, st.integers(1, 2))
def test_a_wide_tree_and_packing_give_the_same_states_and_gradients(texts, layers):
    torch.manual_seed(0)
    lstm, ragged = torch.nn.LSTM(3, 4, layers).double(), Ragged(np.concatenate(texts), pointers(list(map(len, texts))))
    table, _ = TextTable.of(ragged, wide=True)
    assert len(table.tree.blocks) == max(map(len, texts))
    words = torch.randn(len(table.tree.words), 3).double().requires_grad_()
    states = [method(lstm, words, table) for method in (by_tree, by_packing)]
    direction = torch.randn_like(states[0])
    torch.testing.assert_close(*states)
    torch.testing.assert_close(*(torch.autograd.grad(one, [words, *lstm.parameters()], direction) for one in states))


@pytest.mark.parametrize(
    ("texts", "dropout", "training", "method"),
    [(9, 0, True, "packing"), (9, 0.5, False, "packing"), (9, 0.5, True, "tree"), (5000, 0, False, "tree")],
)
def test_off_the_cpu_a_rule_picks_the_method(texts, dropout, training, method, monkeypatch):
    monkeypatch.setattr(lstm_methods, "by_tree", lambda *_: "tree")
    monkeypatch.setattr(lstm_methods, "by_packing", lambda *_: "packing")
    lstm = torch.nn.LSTM(3, 4, 2, dropout=dropout).train(training)
    table, _ = table_of([[word + 1] for word in range(texts)])
    assert lstm_methods.lstm_states(lstm, torch.empty(texts, 3, device="meta"), table) == method


def test_dropout_between_layers_has_the_gradient_of_its_own_mask():
    lstm, (table, _) = torch.nn.LSTM(2, 3, 2, dropout=0.5).double(), table_of([[1, 2, 1], [1, 3], [2]], block=2)

    def states(words):
        torch.manual_seed(0)
        return by_tree(lstm, words, table)

    words = torch.randn(3, 2).double().requires_grad_()
    assert torch.autograd.gradcheck(states, words)
    assert torch.autograd.gradcheck(lambda _: states(words), lstm.weight_ih_l1)
    assert not torch.allclose(states(words), by_tree(lstm.eval(), words, table))
