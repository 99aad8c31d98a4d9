"""The layer that infers a graph's edge weights and its unobserved nodes together."""

from typing import Any, Never

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax

from dialoggraph.nn.kernels.layers import GRUCell
from dialoggraph.nn.lazy_size import LAZY, is_lazy, materialised, uninitialised
from dialoggraph.nn.links import DotLink, Link

Nodes = Tensor | tuple[Tensor, Tensor]
Observed = Tensor | tuple[Tensor | None, Tensor]


class EMConv(MessagePassing):
    r"""The operator of Zheng et al. 2019, "Reasoning Visual Dialogs with Structural and Partial Observations".

    Each of ``em_steps`` iterations has an M-step, which weighs the edges into every node,

    .. math:: \alpha_{ij} = \mathrm{softmax}_{j \in \mathcal{N}(i)} \, \big(\mathrm{link}(h_i, h_j) + \log w_{ij}\big),

    and an E-step, which ``inner_steps`` times updates the unobserved nodes with those weights,

    .. math:: h_i \leftarrow \mathrm{GRU}\big(\textstyle\sum_j \alpha_{ij} h_j, \; h_i\big).

    Observed nodes stay as they are. The GRU mixes a state with a tanh, so inferred states stay within -1 and 1 if they
    start there, and otherwise move toward that range. To predict larger values, add a linear layer after this one.
    A self loop gets the weight 0, and a node that no other edge enters gets a zero message.

    In a bipartite graph all sources count as observed, and the targets' states are returned. Under ``HeteroConv``,
    use ``aggr="mean"`` to keep the observed nodes as they are.

    Args:
        channels: The size C of a node's state, in and out. With -1 it is taken from the first input. A pair gives the
            sizes of a bipartite graph's sources and targets, and adds a linear map from the one to the other.
        em_steps: The number of EM iterations. With 0 the layer returns its input.
        inner_steps: The number of rounds of messages in each E-step.
        link: The `Link` that scores the edges. The default is the paper's `DotLink`, of the layer's own size.
    """

    def __init__(
        self,
        channels: int | tuple[int, int],
        *refused: Never,
        em_steps: int = 3,
        inner_steps: int = 1,
        link: Link | None = None,
    ) -> None:
        super().__init__(aggr="sum", node_dim=0)
        if refused:
            raise TypeError(
                "EMConv takes one size, because its output is as wide as its input. "
                f"Give its other arguments by name, as in EMConv({channels}, em_steps=3)"
            )
        if em_steps < 0 or inner_steps < 1:
            raise ValueError(f"em_steps must be at least 0 and inner_steps at least 1, not {em_steps}, {inner_steps}")
        self.channels = channels
        self.em_steps = em_steps
        self.inner_steps = inner_steps
        self._has_default_link = link is None

        sizes = _pair(channels)
        parts = self._sized_parts(*(1 if size == LAZY else size for size in sizes))
        if LAZY in sizes:
            parts = {name: uninitialised(part) for name, part in parts.items()}
            self.register_load_state_dict_pre_hook(_take_sizes_from_weights)
        self.link: Any = parts["link"] if link is None else link
        self.gru = parts["gru"]
        self.project = parts.get("project")

    def reset_parameters(self) -> None:
        """Draw all parameters anew, the link's too."""
        super().reset_parameters()
        for module in self.modules():
            if module is not self and hasattr(module, "reset_parameters") and not is_lazy(module):
                module.reset_parameters()

    def forward(
        self,
        x: Nodes,
        edge_index: Tensor,
        observed: Observed,
        edge_attr: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Return the nodes' new states ``[N, C]``.

        Args:
            x: The nodes' states ``[N, C]``, or a pair of the sources' and the targets' states.
            edge_index: The source and the target of each edge, ``[2, E]``.
            observed: Whether each node is observed, ``[N]``. Of a pair, only the targets' part is read.
            edge_attr: The edges' cues ``[E, *]``, for a link that reads them. The other built-in links refuse them.
            edge_weight: A prior weight w of at least 0 for each edge, ``[E]``. An edge of weight 2 counts as two
                edges, and one of weight 0 as none.
        """
        return self.infer(x, edge_index, observed, edge_attr, edge_weight=edge_weight)[0]

    def infer(
        self,
        x: Nodes,
        edge_index: Tensor,
        observed: Observed,
        edge_attr: Tensor | None = None,
        missing: Tensor | None = None,
        *,
        edge_weight: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return the new states ``[N, C]``, and the edge weights ``[em_steps, E]``.

        Args:
            missing: The unobserved nodes, if they are known. Finding them makes the host wait for a GPU.
                The other arguments are those of `forward`.
        """
        sources, targets = (x, x) if isinstance(x, Tensor) else x
        observed = observed if isinstance(observed, Tensor) else observed[1]
        _check_input(targets, edge_index, observed, edge_weight)
        if is_lazy(self.gru):
            self._materialise(sources.size(1), targets.size(1))
        if self.em_steps == 0:
            return targets, targets.new_zeros(0, edge_index.size(1))
        if missing is None:
            missing = (~observed).nonzero().squeeze(1)
        if isinstance(x, Tensor):
            return self._iterate(None, x, edge_index, missing, edge_attr, edge_weight)

        if self.project is not None:
            sources = self.project(sources).to(targets.dtype)
        elif sources.size(1) != targets.size(1):
            sizes = sources.size(1), targets.size(1)
            raise ValueError(f"the sources and the targets differ in size, so give both, as in EMConv({sizes})")
        return self._iterate(sources, targets, edge_index, missing, edge_attr, edge_weight)

    def _iterate(
        self,
        sources: Tensor | None,
        x: Tensor,
        edge_index: Tensor,
        missing: Tensor,
        edge_attr: Tensor | None,
        edge_weight: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        """Without ``sources``, the nodes ``x`` send as well as receive."""
        h = x.index_select(0, missing)
        key = self.link.embed(x)
        source_key = None if sources is None else self.link.embed(sources)
        # Loops are masked, not removed, because explainers need one message for each input edge.
        masked = (edge_index[0] == edge_index[1]) & (sources is None)
        if edge_weight is not None:
            masked = masked | (edge_weight == 0)
        alphas = []
        for step in range(self.em_steps):
            if step:  # the keys of observed nodes still hold
                key = key.index_copy(0, missing, self.link.embed(h))
            keys = key if source_key is None else (source_key, key)
            alpha = self.edge_updater(edge_index, key=keys, edge_attr=edge_attr, edge_weight=edge_weight, masked=masked)
            for _ in range(self.inner_steps):
                message = self.propagate(edge_index, x=x if sources is None else (sources, x), alpha=alpha.to(x.dtype))
                h = self.gru(message.index_select(0, missing), h).to(x.dtype)
                x = x.index_copy(0, missing, h)
            alphas.append(alpha)
        return x, torch.stack(alphas)

    def edge_update(
        self,
        key_i: Tensor,
        key_j: Tensor,
        edge_attr: Tensor | None,
        edge_weight: Tensor | None,
        masked: Tensor,
        index: Tensor,
        ptr: Tensor | None,
        size_i: int | None,
    ) -> Tensor:
        """Return the M-step's weights ``[E]``. PyG calls this, with the keys ``[E, D]`` of each edge's ends."""
        logits = self.link(key_i, key_j, edge_attr)
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        if edge_weight is not None:
            logits = logits + edge_weight.to(logits.dtype).masked_fill(masked, 1).log()
        alpha = softmax(logits.masked_fill(masked, torch.finfo(logits.dtype).min), index, ptr, size_i)
        return alpha.masked_fill(masked, 0)

    def message(self, x_j: Tensor, alpha: Tensor) -> Tensor:
        """Return the sources' states ``[E, C]`` times their weights ``[E]``. PyG calls this."""
        return alpha.unsqueeze(-1) * x_j

    def _sized_parts(self, source_size: int, size: int) -> dict[str, nn.Module]:
        parts: dict[str, nn.Module] = {"link": DotLink(size)} if self._has_default_link else {}
        parts["gru"] = GRUCell(size, size)
        if not isinstance(self.channels, int):
            parts["project"] = nn.Linear(source_size, size)
        return parts

    def _materialise(self, *found: int) -> None:
        given = _pair(self.channels)
        source_size, size = (new if old == LAZY else old for old, new in zip(given, found, strict=True))
        for name, part in self._sized_parts(source_size, size).items():
            setattr(self, name, materialised(getattr(self, name), part))
        self.channels = size if isinstance(self.channels, int) else (source_size, size)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels}, em_steps={self.em_steps})"


def _pair(channels: int | tuple[int, int]) -> tuple[int, int]:
    return (channels, channels) if isinstance(channels, int) else channels


def _take_sizes_from_weights(conv: EMConv, weights: dict[str, Tensor], prefix: str, *_: object) -> None:
    recurrent = weights.get(f"{prefix}gru.weight_hh")
    if is_lazy(conv.gru) and recurrent is not None:
        conv._materialise(weights.get(f"{prefix}project.weight", recurrent).size(1), recurrent.size(1))


def _check_input(x: Tensor, edge_index: Tensor, observed: Tensor | None, edge_weight: Tensor | None) -> None:
    if observed is None or observed.dtype != torch.bool or observed.shape != x.shape[:1]:
        given = None if observed is None else f"{observed.dtype} {list(observed.shape)}"
        raise ValueError(f"observed must be {x.size(0)} bools, not {given}")
    if edge_weight is None:
        return
    if edge_weight.shape != edge_index.shape[1:]:
        raise ValueError(f"edge_weight must be {edge_index.size(1)} numbers, not {list(edge_weight.shape)}")
    if not torch.compiler.is_compiling() and not (edge_weight.isfinite() & (edge_weight >= 0)).all():
        raise ValueError("edge_weight must be finite and at least 0")
