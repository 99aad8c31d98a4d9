"""An LSTM layer over a prefix tree: one step for each distinct prefix, one recurrent product for each parent.

The backward pass is written out so that each block's gates are used while they are still in the CPU's cache.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from dialoggraph.data.text.text_table import Block, PrefixTree
from dialoggraph.nn.kernels.buffer_pool import empty
from dialoggraph.nn.kernels.dropout import dropout_mask
from dialoggraph.nn.kernels.matmul import linear, outer_sum, usual_rows, with_usual_rows
from dialoggraph.nn.kernels.sums import sum_by_key
from dialoggraph.nn.kernels.tanh import tanh_into

_aten = torch.ops.aten


def tree_lstm(
    x: Tensor, tree: PrefixTree, w_ih: Tensor, w_hh: Tensor, bias: Tensor, *, by_word: bool, dropout: float = 0.0
) -> Tensor:
    """Return the hidden state ``[N, H]`` of each tree node, with the weights and equations of `torch.nn.LSTM`.

    Under autocast the layer computes in the autocast type, and sums its weights' gradients in fp32.

    Args:
        x: The input of each node, ``[N, D]``.
        tree: The texts' prefixes.
        w_ih: The input weights, ``[4H, D]``.
        w_hh: The recurrent weights, ``[4H, H]``.
        bias: The sum of both biases, ``[4H]``.
        by_word: Whether ``x`` instead has a row for each of ``tree.words``.
        dropout: The share to drop of an ``x`` that is given by node.
    """
    device = x.device.type
    autocast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    dtype = torch.get_autocast_dtype(device) if autocast else x.dtype
    with torch.autocast(device, enabled=False):
        return _TreeLSTM.apply(x.to(dtype), w_ih, w_hh, bias, tree, by_word, dropout, torch.is_grad_enabled())


def _masked(values: Tensor, mask: Tensor) -> Tensor:
    return values * mask if mask.size(1) else values


def _sum_by_parent(values: Tensor, tree: PrefixTree, block: Block, spare: int = 0) -> Tensor:
    """The sum of each parent's children, and then ``spare`` rows of zeros."""
    if block.last - block.first == len(values) and not spare:
        return values
    # Unlike index_add_, embedding_bag sums bf16 in fp32.
    rows = torch.arange(len(values), device=values.device)
    starts = F.pad(tree.first_child[block.first : block.last], (0, spare), value=len(values))
    return F.embedding_bag(rows, values, starts, mode="sum")


class _TreeLSTM(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        w_ih: Tensor,
        w_hh: Tensor,
        bias: Tensor,
        tree: PrefixTree,
        by_word: bool,
        dropout: float,
        keep: bool,
    ) -> Tensor:
        ctx.tree = tree
        ctx.by_word = by_word
        ctx.sum_type = w_hh.dtype
        w_ih, w_hh, bias = w_ih.to(x.dtype), w_hh.to(x.dtype), bias.to(x.dtype)
        size = w_hh.size(1)
        word_gates = linear(x, w_ih, bias) if by_word else x
        h, c = (empty(x, len(tree.word), size) for _ in range(2))
        # Without a backward pass, all blocks share one place.
        kept_rows = len(h) if keep else max(block.stop - block.start for block in tree.blocks)
        all_gates, all_squashed, masks = (empty(x, kept_rows, n) for n in (4 * size, size, x.size(1) if dropout else 0))
        for start, stop, first, last in tree.blocks:
            rows = slice(start, stop)
            parents = tree.parents[first:last]
            parent = tree.parent[rows]
            own = rows if keep else slice(stop - start)
            gates, squashed, mask = all_gates[own], all_squashed[own], masks[own]
            if dropout:
                mask.copy_(dropout_mask(mask, dropout))
            if by_word:
                inputs = torch.index_select(word_gates, 0, tree.word[rows], out=gates)
            else:
                inputs = linear(_masked(x[rows], mask), w_ih, bias)
            if last > first:
                recurrent = linear(h.index_select(0, parents), w_hh)
                torch.add(
                    inputs, recurrent if len(parents) == len(parent) else recurrent.index_select(0, parent), out=gates
                )
            else:
                gates.copy_(inputs)
            i, f, g, o = gates.split(size, dim=1)
            # One sigmoid over all four gates beats three apart.
            candidate = tanh_into(g, squashed)
            gates.sigmoid_()
            g.copy_(candidate)
            torch.mul(i, candidate, out=c[rows])
            if last > first:
                c[rows].addcmul_(f, c.index_select(0, parents[parent]))
            torch.mul(o, tanh_into(c[rows], squashed), out=h[rows])
        ctx.save_for_backward(x, w_ih, w_hh, h, c, all_gates, all_squashed, masks)
        return h

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        x, w_ih, w_hh, h, c, all_gates, all_squashed, masks = ctx.saved_tensors
        tree = ctx.tree
        size = w_hh.size(1)
        d_h = empty(h, *h.shape).copy_(d_output)
        d_c = empty(c, *c.shape).zero_()
        d_x = empty(x, *x.shape)
        d_w_ih, d_w_hh = (w.new_zeros(w.T.shape, dtype=ctx.sum_type) for w in (w_ih, w_hh))
        d_bias = x.new_zeros(4 * size, dtype=ctx.sum_type)
        all_d_gates = empty(h, len(h) if ctx.by_word else 0, 4 * size)

        def through_input(d_gates: Tensor, rows: slice) -> None:
            padded = with_usual_rows(d_gates)
            d_x[rows] = _masked(linear(padded, w_ih.T)[: len(d_gates)], masks[rows])
            d_w_ih.add_(outer_sum(_masked(x[rows], masks[rows]), padded))
            d_bias.add_(d_gates.sum(dim=0))

        for block in reversed(tree.blocks):
            rows = slice(block.start, block.stop)
            parents = tree.parents[block.first : block.last]
            gates, squashed, d_state = all_gates[rows], all_squashed[rows], d_h[rows]
            i, f, g, o = gates.split(size, dim=1)
            d_cell = _aten.tanh_backward(d_state * o, squashed).add_(d_c[rows])
            d_gates = all_d_gates[rows] if ctx.by_word else torch.empty_like(gates)
            d_i, d_f, d_g, d_o = d_gates.split(size, dim=1)
            _aten.sigmoid_backward(d_cell * g, i, grad_input=d_i)
            _aten.tanh_backward(d_cell * i, g, grad_input=d_g)
            _aten.sigmoid_backward(d_state.mul_(squashed), o, grad_input=d_o)
            if len(parents):
                _aten.sigmoid_backward(c.index_select(0, parents[tree.parent[rows]]).mul_(d_cell), f, grad_input=d_f)
                d_recurrent = _sum_by_parent(d_gates, tree, block, (usual_rows(len(parents)) - len(parents)) * h.is_cpu)
                d_c.index_add_(0, parents, _sum_by_parent(d_cell.mul_(f), tree, block))
                d_h.index_add_(0, parents, linear(d_recurrent, w_hh.T)[: len(parents)])
                d_w_hh.add_(outer_sum(h.index_select(0, parents), d_recurrent))
            else:
                d_f.zero_()
            if not ctx.by_word:
                through_input(d_gates, rows)
        if ctx.by_word:
            through_input(sum_by_key(all_d_gates, tree.word, len(x)), slice(None))
        return d_x, d_w_ih.T, d_w_hh.T, d_bias, None, None, None, None
