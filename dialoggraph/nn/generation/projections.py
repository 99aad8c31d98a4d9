"""Layers whose start lets the bots' deep stacks learn from few dialogs."""

from torch import Tensor, nn

from dialoggraph.nn.kernels.dropout import Dropout


class Projection(nn.Linear):
    """A `torch.nn.Linear` that starts orthogonal.

    After several layers with the default start, little but their biases would be left.
    """

    def reset_parameters(self) -> None:
        if not self.weight.is_meta:
            nn.init.orthogonal_(self.weight, gain=2**0.5)
        if self.bias is not None:
            nn.init.zeros_(self.bias)


class WordEmbedding(nn.Module):
    """Word embeddings with dropout. They start small, so that what is learned soon outweighs the draw.

    Args:
        vocabulary: The number of tokens.
        size: The size D of an embedding.
        dropout: The share of the entries to drop in training.
    """

    def __init__(self, vocabulary: int, size: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, size)
        self.dropout = Dropout(dropout)
        self.embedding.weight.data.mul_(0.1)

    def forward(self, tokens: Tensor) -> Tensor:
        """Return the embeddings ``[..., D]`` of ``tokens`` ``[...]``."""
        return self.dropout(self.embedding(tokens))
