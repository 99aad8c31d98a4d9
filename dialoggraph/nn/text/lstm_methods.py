"""Two ways to the same LSTM states for a table's texts, and the choice between them by timing."""

import logging
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from dialoggraph.data.text.text_table import TextTable
from dialoggraph.data.text.tokenizer import PAD
from dialoggraph.nn.text.tree_lstm import tree_lstm

Method = Callable[[nn.LSTM, Tensor, TextTable], Tensor]
_MEASURED_FROM_NODES = 4096

log = logging.getLogger(__name__)
_fastest: dict[tuple[object, ...], Method] = {}


def lstm_states(lstm: nn.LSTM, words: Tensor, table: TextTable) -> Tensor:
    """The top state ``[N, H]`` of each tree node, from a vector for each of the tree's distinct words.

    On a CPU the tree always wins. On a GPU both ways are timed on the first large table of each kind of work.
    """
    if words.is_cpu:
        return by_tree(lstm, words, table)
    work = words.device, repr(lstm), torch.is_grad_enabled(), torch.is_autocast_enabled("cuda")
    if work not in _fastest and words.is_cuda and len(table.tree.word) >= _MEASURED_FROM_NODES:
        with torch.random.fork_rng(devices=[words.device]):
            times = time_methods(lstm, words, table)
        log.info("Text encoder: %s", ", ".join(f"{way.__name__} {1000 * s:.1f} ms" for way, s in times.items()))
        _fastest[work] = min(times, key=times.__getitem__)
    return _fastest.get(work, by_packing)(lstm, words, table)


def by_tree(lstm: nn.LSTM, words: Tensor, table: TextTable) -> Tensor:
    """One step for each distinct prefix: the least arithmetic, in many small calls."""
    states = words
    for layer, (w_ih, w_hh, b_ih, b_hh) in enumerate(lstm.all_weights):
        dropout = lstm.dropout if layer and lstm.training else 0.0
        states = tree_lstm(states, table.tree, w_ih, w_hh, b_ih + b_hh, by_word=layer == 0, dropout=dropout)
    return states


def by_packing(lstm: nn.LSTM, words: Tensor, table: TextTable) -> Tensor:
    """Each distinct text through `torch.nn.LSTM`, which on a GPU is one call to cuDNN."""
    longest_first = (table.tokens != PAD).sum(dim=1).argsort(descending=True, stable=True)
    lengths = torch.from_numpy(-np.sort(-table.lengths))
    nodes = pack_padded_sequence(table.path[longest_first], lengths, batch_first=True)
    # Autocast would give cuDNN fp16, whose gradients underflow without a loss scale.
    with torch.autocast("cuda" if words.is_cuda else "cpu", enabled=False):
        states = lstm(nodes._replace(data=words.index_select(0, table.tree.word[nodes.data])))[0].data
    places = torch.arange(len(states), device=states.device)
    return states.index_select(0, torch.empty_like(table.tree.word).scatter_(0, nodes.data, places))


def time_methods(lstm: nn.LSTM, words: Tensor, table: TextTable) -> dict[Method, float]:
    """The best of three runs of each way, in seconds, with the backward pass if there will be one."""
    words, device = words.detach().requires_grad_(), torch.get_device_module(words.device)

    def seconds(method: Method) -> float:
        device.synchronize()
        start = time.perf_counter()
        states = method(lstm, words, table)
        if states.requires_grad and lstm.training:
            torch.autograd.grad(states.sum(), [words, *lstm.parameters()])
        device.synchronize()
        return time.perf_counter() - start

    return {method: min(seconds(method) for _ in range(3)) for method in (by_tree, by_packing)}
