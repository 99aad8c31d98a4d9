"""The layer that infers a graph's edge weights and its unobserved nodes together."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax

from dialoggraph.nn.links import DotLink, Link


class EMConv(MessagePassing):
    r"""The operator of Zheng et al. 2019, "Reasoning Visual Dialogs with Structural and Partial Observations".

    Each of ``em_steps`` iterations has an M-step, which weighs the edges into every node,

    .. math:: \alpha_{ij} = \mathrm{softmax}_{j \in \mathcal{N}(i)} \, \mathrm{link}(h_i, h_j),

    and an E-step, which ``inner_steps`` times updates the unobserved nodes with those weights,

    .. math:: h_i \leftarrow \mathrm{GRU}\big(\textstyle\sum_j \alpha_{ij} h_j, \; h_i\big).

    Observed nodes stay as they are. A self loop gets the weight 0, and a node that no other edge enters gets
    a zero message.

    Args:
        channels: the size C of a node's state.
        em_steps: EM iterations; with 0 the layer returns its input.
        inner_steps: rounds of messages in each E-step.
        link: a `Link`; by default the paper's `DotLink`.

    Shapes:
        - input: ``x`` ``[N, C]``, ``edge_index`` ``[2, E]`` (source, target), ``observed`` ``[N]`` bool,
          and ``edge_attr`` ``[E, *]`` for links that use it
        - output: ``[N, C]``
    """

    def __init__(self, channels: int, em_steps: int = 3, inner_steps: int = 1, link: Link | None = None) -> None:
        super().__init__(aggr="sum", node_dim=0)
        if em_steps < 0 or inner_steps < 1:
            raise ValueError(f"em_steps must be at least 0 and inner_steps at least 1, not {em_steps}, {inner_steps}")
        self.channels, self.em_steps, self.inner_steps = channels, em_steps, inner_steps
        self.link = DotLink(channels) if link is None else link
        self.gru = nn.GRUCell(channels, channels)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for module in (*self.link.modules(), self.gru):
            if reset := getattr(module, "reset_parameters", None):
                reset()

    def forward(self, x: Tensor, edge_index: Tensor, observed: Tensor, edge_attr: Tensor | None = None) -> Tensor:
        return self.infer(x, edge_index, observed, edge_attr)[0]

    def infer(
        self,
        x: Tensor,
        edge_index: Tensor,
        observed: Tensor,
        edge_attr: Tensor | None = None,
        missing: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The new states ``[N, C]``, and the edge weights ``[em_steps, E]``.

        ``missing`` may list the unobserved nodes. Finding them makes the host wait for a GPU.
        """
        if observed.dtype != torch.bool or observed.shape != x.shape[:1]:
            raise ValueError(f"observed must be {x.size(0)} bools, not {observed.dtype} {list(observed.shape)}")
        if self.em_steps == 0:
            return x, x.new_zeros(0, edge_index.size(1))
        if missing is None:
            missing = (~observed).nonzero().squeeze(1)
        h, key = x.index_select(0, missing), self.link.embed(x)
        alphas = []
        for step in range(self.em_steps):
            if step:  # the keys of observed nodes still hold
                key = key.index_copy(0, missing, self.link.embed(h))
            alpha = self.edge_updater(edge_index, key=key, edge_attr=edge_attr)
            for _ in range(self.inner_steps):
                message = self.propagate(edge_index, x=x, alpha=alpha.to(x.dtype))
                h = self.gru(message.index_select(0, missing), h).to(x.dtype)
                x = x.index_copy(0, missing, h)
            alphas.append(alpha)
        return x, torch.stack(alphas)

    def edge_update(
        self,
        key_i: Tensor,
        key_j: Tensor,
        edge_attr: Tensor | None,
        edge_index_j: Tensor,
        index: Tensor,
        ptr: Tensor | None,
        size_i: int | None,
    ) -> Tensor:
        logits = self.link(key_i, key_j, edge_attr)
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        # Loops are masked, not removed, because explainers need one message for each input edge.
        loop = index == edge_index_j
        alpha = softmax(logits.masked_fill(loop, torch.finfo(logits.dtype).min), index, ptr, size_i)
        return alpha.masked_fill(loop, 0)

    def message(self, x_j: Tensor, alpha: Tensor) -> Tensor:
        return alpha.unsqueeze(-1) * x_j

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels}, em_steps={self.em_steps})"
