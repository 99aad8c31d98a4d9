"""Joining a text's vector with what it needs from the image."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dialoggraph.data.images.features import ImageTable
from dialoggraph.nn.attention import Attended, GuidedAttention, masked_mean
from dialoggraph.nn.kernels.dropout import Dropout
from dialoggraph.nn.kernels.layers import Linear
from dialoggraph.nn.text.text_encoder import EncodedTexts


class Regions(NamedTuple):
    """Projected images: ``vectors`` ``[I, R, H]``, and ``mask`` ``[I, R]``, which is False for padding."""

    vectors: Tensor
    mask: Tensor


class ImageEncoder(nn.Module):
    """One linear layer and tanh over each unit-length region."""

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.project = Linear(width, channels)
        # The default start is made for inputs of length sqrt(width), and would leave these near zero.
        nn.init.normal_(self.project.weight, std=0.2)

    def forward(self, images: ImageTable) -> Regions:
        return Regions(self.project(images.regions.to(self.project.weight.dtype)).tanh(), images.mask)


class Glimpse(nn.Module):
    """What each guide ``[P, H]`` sees in its image ``which`` ``[P]``; the mean without ``attend``."""

    def __init__(self, channels: int, attend: bool) -> None:
        super().__init__()
        self.attention = GuidedAttention(channels) if attend else None

    def forward(self, regions: Regions, guide: Tensor, which: Tensor) -> Attended:
        if self.attention is None:
            return Attended(masked_mean(*regions).index_select(0, which), guide[:, :0])
        return self.attention(*regions, guide, which)


class Fusion(nn.Module):
    r"""A node's first state, :math:`W [\text{text}; \text{image}]`.

    With ``attend`` this is alternating co-attention: the text guides attention over the regions. With
    ``words`` too, the text is first the mean of its word states, and the attended image then guides attention
    over them; otherwise it is the LSTM's last state throughout.

    Shapes: ``views`` ``[2, P]`` pairs rows of the texts with rows of the images.
    """

    def __init__(self, channels: int, attend: bool, words: bool, dropout: float) -> None:
        super().__init__()
        self.glimpse = Glimpse(channels, attend)
        self.word_attention = GuidedAttention(channels) if words else None
        self.join = Linear(2 * channels, channels)
        self.dropout = Dropout(dropout)

    def forward(self, texts: EncodedTexts, regions: Regions, views: Tensor) -> Attended:
        text_row, image_row = views
        if self.word_attention is None:
            text = texts.vectors.index_select(0, text_row)
            image, weights = self.glimpse(regions, text, image_row)
        else:
            words, mask = texts.words(text_row)
            image, weights = self.glimpse(regions, masked_mean(words, mask), image_row)
            text = self.word_attention(words, mask, image, torch.arange(len(words), device=words.device)).vectors
        return Attended(self.join(self.dropout(torch.cat([text, image], dim=1))), weights)


class Readout(nn.Module):
    r"""Late fusion of :math:`z = [\text{query}; \text{state}; \text{image}]`, each ``[B, H]``.

    It gives :math:`\tanh(W z)` or, if ``deep``, :math:`(W z + \mathrm{MLP}(z)) / 4`, where the factor keeps the first
    scores against layer-normalised candidates small. The image is a `Glimpse` guided by the query and the
    inferred state, and is left out if there is none.
    """

    def __init__(self, channels: int, glimpse: Glimpse | None, deep: bool, dropout: float) -> None:
        super().__init__()
        joined = (2 if glimpse is None else 3) * channels
        self.glimpse = glimpse
        self.join = Linear(joined, channels)
        self.dropout = Dropout(dropout)
        self.mlp = None
        if deep:
            wide = 2 * channels
            self.mlp = nn.Sequential(Linear(joined, wide), nn.GELU(), Dropout(dropout), Linear(wide, channels))

    def forward(self, query: Tensor, state: Tensor, regions: Regions | None, image_row: Tensor) -> Attended:
        image = weights = query[:, :0]
        if self.glimpse is not None:
            image, weights = self.glimpse(regions, query + state, image_row)
        z = self.dropout(torch.cat([query, state, image], dim=1))
        return Attended(self.join(z).tanh() if self.mlp is None else (self.join(z) + self.mlp(z)) / 4, weights)
