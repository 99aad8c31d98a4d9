"""Link functions: the M-step's score for an edge, from the states of its two ends."""

from torch import Tensor, nn


class Link(nn.Module):
    """Base of all link functions. Override `forward`, and `embed` for work that is done once for each node."""

    def embed(self, x: Tensor) -> Tensor:
        """``[N, C]`` states to ``[N, D]`` keys."""
        return x

    def forward(self, key_i: Tensor, key_j: Tensor, edge_attr: Tensor | None) -> Tensor:
        """``[E]`` logits from the ``[E, D]`` keys of each edge's target i and source j."""
        raise NotImplementedError


class DotLink(Link):
    r"""The paper's link, :math:`w_{ij} = \langle \mathrm{fc}(h_i), \mathrm{fc}(h_j) \rangle`.

    Here fc is two linear layers with a ReLU between them, times :math:`1 / \sqrt{C}`. The factor changes nothing
    that fc can express, but without it a few Adam steps can saturate the softmax for good.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, channels))

    def embed(self, x: Tensor) -> Tensor:
        return self.layers(x) * x.size(-1) ** -0.5

    def forward(self, key_i: Tensor, key_j: Tensor, edge_attr: Tensor | None) -> Tensor:
        return (key_i * key_j).sum(dim=-1)


class ConstantLink(Link):
    """Equal weights, so that a message is the mean of a node's neighbours."""

    def embed(self, x: Tensor) -> Tensor:
        return x[:, :0]

    def forward(self, key_i: Tensor, key_j: Tensor, edge_attr: Tensor | None) -> Tensor:
        return key_i.new_zeros(key_i.size(0))


class CuedLink(Link):
    r"""A link that tells target from source, and also reads an edge's cues :math:`e_{ij}` (``edge_attr``).

    .. math:: s_{ij} = q_i \cdot k_j / \sqrt{d} + v^\top \mathrm{ReLU}(a_i + b_j + W e_{ij}),
        \qquad w_{ij} = B \tanh(s_{ij} / B)

    where q, k, a and b are linear in a node's state. The bound B keeps the softmax from saturating.
    """

    def __init__(self, channels: int, cues: int, size: int = 64, bound: float = 6.0) -> None:
        super().__init__()
        self.size, self.bound = size, bound
        self.node = nn.Linear(channels, 4 * size)
        self.cue = nn.Linear(cues, size, bias=False)
        self.logit = nn.Linear(size, 1, bias=False)

    def embed(self, x: Tensor) -> Tensor:
        return self.node(x)

    def forward(self, key_i: Tensor, key_j: Tensor, edge_attr: Tensor | None) -> Tensor:
        q, _, a, _ = key_i.split(self.size, dim=1)
        _, k, _, b = key_j.split(self.size, dim=1)
        score = (q * k).sum(dim=1) / self.size**0.5 + self.logit((a + b + self.cue(edge_attr)).relu()).squeeze(1)
        return self.bound * (score.float() / self.bound).tanh()
