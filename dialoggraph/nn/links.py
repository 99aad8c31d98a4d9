"""Link functions: the M-step's score for an edge, from the states of its two ends."""

from torch import Tensor, nn

from dialoggraph.nn.kernels.layers import Linear


class Link(nn.Module):
    """The base of all link functions. Override `forward`, and `embed` for work that is done once for each node.

    Args:
        channels: The size C of a node's state. A registered link is built with this argument alone.

    Attributes:
        cue_size: The width of the cues that the link wants as ``edge_attr``. The dialog models compute cues only for
            a link that sets this. A layer of your own hands its ``edge_attr`` to the link in any case.
    """

    cue_size: int = 0

    def __init__(self, channels: int | None = None) -> None:
        super().__init__()

    def embed(self, x: Tensor) -> Tensor:
        """Return the keys ``[N, D]`` of the states ``x`` ``[N, C]``. By default they are the states themselves."""
        return x

    def forward(self, key_i: Tensor, key_j: Tensor, edge_attr: Tensor | None) -> Tensor:
        """Return a logit for each edge, ``[E]``.

        Args:
            key_i: The key of each edge's target, ``[E, D]``.
            key_j: The key of each edge's source, ``[E, D]``.
            edge_attr: The edges' cues ``[E, *]``, if the layer was given any.
        """
        raise NotImplementedError

    def _refuse(self, edge_attr: Tensor | None) -> None:
        if edge_attr is not None:
            raise ValueError(
                f"{type(self).__name__} does not read `edge_attr`: leave it out, pass a prior weight for each edge "
                "as `edge_weight`, or use a link that reads it, such as CuedLink"
            )


class DotLink(Link):
    r"""The paper's link, :math:`w_{ij} = \langle \mathrm{fc}(h_i), \mathrm{fc}(h_j) \rangle`.

    Here fc is two linear layers with a ReLU between them, times :math:`1 / \sqrt{C}`. The factor changes nothing
    that fc can express, but without it a few Adam steps can saturate the softmax for good.

    Args:
        channels: The size C of a node's state.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(Linear(channels, channels), nn.ReLU(), Linear(channels, channels))

    def embed(self, x: Tensor) -> Tensor:
        return self.layers(x) * x.size(-1) ** -0.5

    def forward(self, key_i: Tensor, key_j: Tensor, edge_attr: Tensor | None) -> Tensor:
        self._refuse(edge_attr)
        return (key_i * key_j).sum(dim=-1)


class ConstantLink(Link):
    """The link that gives all edges the same score, so that a message is the mean of a node's neighbours.

    Args:
        channels: The size of a node's state, which this link does not need.
    """

    def embed(self, x: Tensor) -> Tensor:
        return x[:, :0]

    def forward(self, key_i: Tensor, key_j: Tensor, edge_attr: Tensor | None) -> Tensor:
        self._refuse(edge_attr)
        return key_i.new_zeros(key_i.size(0))


class CuedLink(Link):
    r"""A link that tells target from source, and also reads an edge's cues :math:`e_{ij}` (``edge_attr``).

    .. math:: s_{ij} = q_i \cdot k_j / \sqrt{d} + v^\top \mathrm{ReLU}(a_i + b_j + W e_{ij}),
        \qquad w_{ij} = B \tanh(s_{ij} / B)

    where q, k, a and b are linear in a node's state. The bound B keeps the softmax from saturating.

    Args:
        channels: The size C of a node's state.
        cues: The width of ``edge_attr``.
        size: The size d of q, k, a and b.
        bound: The bound B.
    """

    def __init__(self, channels: int, cues: int, size: int = 64, bound: float = 6.0) -> None:
        super().__init__()
        self.cue_size = cues
        self.size = size
        self.bound = bound
        self.node = Linear(channels, 4 * size)
        self.cue = Linear(cues, size, bias=False)
        self.logit = Linear(size, 1, bias=False)

    def embed(self, x: Tensor) -> Tensor:
        return self.node(x)

    def forward(self, key_i: Tensor, key_j: Tensor, edge_attr: Tensor | None) -> Tensor:
        if edge_attr is None or edge_attr.shape[1:] != (self.cue_size,):
            given = None if edge_attr is None else list(edge_attr.shape)
            raise ValueError(f"{type(self).__name__} needs `edge_attr` of shape [E, {self.cue_size}], not {given}")
        q, _, a, _ = key_i.split(self.size, dim=1)
        _, k, _, b = key_j.split(self.size, dim=1)
        score = (q * k).sum(dim=1) / self.size**0.5 + self.logit((a + b + self.cue(edge_attr)).relu()).squeeze(1)
        return self.bound * (score.float() / self.bound).tanh()
