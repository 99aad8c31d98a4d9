"""From frozen text vectors that already lie in the images' space to a guess at the image."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from dialoggraph.data.rounds import CAPTION
from dialoggraph.nn.kernels.dropout import Dropout
from dialoggraph.nn.reasoners import Inferred

# Adam moves every entry alike, so a matrix of this many entries must be slowed, and a single number sped up.
_SLOW, _FAST = 0.1, 10.0
_WHITENING_FLOOR = 8.0


class AlignedSum(nn.Module):
    r"""The edge-weighted sum of the nodes' unit text vectors, corrected a little and partly whitened.

    .. math:: W (1 + B) \Big(\alpha_C (c - \gamma \bar c) + (1 + A) \sum_j \alpha_j (q_j - \bar q) + V h\Big)

    c is the caption, the q are the QA pairs, bars are means over the training set, and h is the inferred state of the
    image node. A, B and V start at zero, so that training starts from what the text encoder already knows.
    W damps the directions in which the training images vary most, such as their broad topic.

    Args:
        width: The length C of text and image vectors.
        channels: The length of a node's state.
        dropout: Applies to the inputs of A and B.
        corrects: Whether there are A, B and V. A few thousand dialogs are too few to learn them from.
    """

    text_means: Tensor
    whitening: Tensor

    def __init__(self, width: int, channels: int, dropout: float, corrects: bool = True) -> None:
        super().__init__()
        self.register_buffer("text_means", torch.zeros(2, width))
        self.register_buffer("whitening", torch.eye(width))
        self.caption_shift = nn.Parameter(torch.tensor(0.3 / _FAST))
        self.corrects = corrects
        if corrects:
            self.pairs = nn.Parameter(torch.zeros(width, width))
            self.both = nn.Parameter(torch.zeros(width, width))
            self.state = nn.Parameter(torch.zeros(width, channels))
        self.dropout = Dropout(dropout)

    def fit(self, images: Tensor, captions: Tensor, pairs: Tensor) -> None:
        """Set the whitening and the means from the training set's vectors, each ``[rows, C]``."""
        for mean, vectors in zip(self.text_means, (captions, pairs), strict=True):
            mean.copy_(F.normalize(vectors.float()).sum(dim=0) / max(len(vectors), 1))
        variances, axes = torch.linalg.eigh(torch.cov(images.T, correction=0).double())
        floor = _WHITENING_FLOOR * variances.mean().clamp_min(1e-12)
        self.whitening.copy_(axes * (floor / (variances + floor)).sqrt() @ axes.T)

    def forward(self, graph: Data, inferred: Inferred, text_vectors: Tensor) -> Tensor:
        """``[B, C]``, from each node's ``text_vectors`` ``[N, C]``."""
        source, target = graph.edge_index
        weight = inferred.alpha.mean(dim=0) * ~graph.observed[target]
        # Slot 2b holds graph b's caption, and 2b + 1 the sum of its pairs.
        slot, slots = 2 * graph.batch[source] + (graph.node_type[source] != CAPTION), 2 * len(inferred.state)
        sums = scatter(F.normalize(text_vectors[source].float()) * weight.unsqueeze(1), slot, dim_size=slots)
        shares = scatter(weight, slot, dim_size=slots).view(-1, 2, 1)
        shift = torch.stack([self.caption_shift * _FAST, self.caption_shift.new_ones(())]).unsqueeze(1)
        caption, pairs = (sums.view(-1, 2, sums.size(1)) - shares * shift * self.text_means).unbind(1)
        if not self.corrects:
            return F.linear(caption + pairs, self.whitening)
        total = caption + self._corrected(pairs, self.pairs) + _SLOW**2 * F.linear(inferred.state, self.state)
        return F.linear(self._corrected(total, self.both), self.whitening)

    @torch.no_grad()
    def from_caption(self, captions: Tensor) -> Tensor:
        """``[B, C]``: what an untrained model guesses from the vectors ``[B, C]`` of captions alone."""
        return F.linear(F.normalize(captions) - self.caption_shift * _FAST * self.text_means[0], self.whitening)

    def _corrected(self, vectors: Tensor, change: Tensor) -> Tensor:
        return vectors + _SLOW * F.linear(self.dropout(vectors), change)
