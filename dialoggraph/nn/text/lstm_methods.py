"""Two ways to the same LSTM states for a table's texts, and the choice between them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from dialoggraph.data.text.text_table import TextTable
from dialoggraph.data.text.tokenizer import PAD
from dialoggraph.nn.text.tree_lstm import tree_lstm

# In a smaller table, the tree's many calls would keep a GPU waiting, and save little arithmetic.
TREE_FROM_NODES = 4096


def lstm_states(lstm: nn.LSTM, words: Tensor, table: TextTable) -> Tensor:
    """Return the top state ``[N, H]`` of each node of the table's prefix tree.

    The two methods differ in precision on a GPU. The choice follows a rule and not the clock, so that runs repeat.

    Args:
        lstm: The weights.
        words: A vector for each of the tree's distinct words, ``[W, D]``.
        table: The texts.
    """
    # The trainer reseeds at each step, after which cuDNN would rebuild its dropout state and wait for the device.
    has_dropout = lstm.training and lstm.dropout > 0
    if words.is_cpu or has_dropout or len(table.tree.word) >= TREE_FROM_NODES:
        return by_tree(lstm, words, table)
    return by_packing(lstm, words, table)


def by_tree(lstm: nn.LSTM, words: Tensor, table: TextTable) -> Tensor:
    """Compute `lstm_states` with one step for each distinct prefix: the least arithmetic, in many small calls."""
    states = words
    for layer, (w_ih, w_hh, b_ih, b_hh) in enumerate(lstm.all_weights):
        dropout = lstm.dropout if layer and lstm.training else 0.0
        states = tree_lstm(states, table.tree, w_ih, w_hh, b_ih + b_hh, by_word=layer == 0, dropout=dropout)
    return states


def by_packing(lstm: nn.LSTM, words: Tensor, table: TextTable) -> Tensor:
    """Compute `lstm_states` by reading each distinct text with `torch.nn.LSTM`, which is one call to cuDNN."""
    longest_first = (table.tokens != PAD).sum(dim=1).argsort(descending=True, stable=True)
    lengths = torch.from_numpy(-np.sort(-table.lengths))
    nodes = pack_padded_sequence(table.path[longest_first], lengths, batch_first=True)
    # Autocast would give cuDNN fp16, whose gradients underflow without a loss scale.
    with torch.autocast("cuda" if words.is_cuda else "cpu", enabled=False):
        states = lstm(nodes._replace(data=words.index_select(0, table.tree.word[nodes.data])))[0].data
    places = torch.arange(len(states), device=states.device)
    return states.index_select(0, torch.empty_like(table.tree.word).scatter_(0, nodes.data, places))
