"""Token sequences to vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dialoggraph.data.text.text_table import TextTable
from dialoggraph.data.text.tokenizer import PAD, UNKNOWN
from dialoggraph.nn.kernels.dropout import Dropout
from dialoggraph.nn.kernels.layers import Linear
from dialoggraph.nn.text.lstm_methods import lstm_states
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder


def in_vocabulary(tokens: Tensor, vocabulary: int) -> Tensor:
    return tokens.masked_fill(tokens >= vocabulary, UNKNOWN)


class EncodedTexts(NamedTuple):
    """``vectors``: ``[T, H]``, one for each row of ``table``. ``states``: ``[N, H]``, one for each tree node."""

    vectors: Tensor
    states: Tensor
    table: TextTable

    def words(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The states ``[P, L, H]`` after each word of the given texts, and the mask ``[P, L]`` of real words."""
        path = self.table.path[rows]
        return self.states.index_select(0, path.flatten()).unflatten(0, path.shape), self.table.tokens[rows] != PAD


class TextEncoder(nn.Module):
    """Word embeddings and an LSTM, whose last state stands for the text.

    With ``bag_of_words`` a projection of the mean embedding is added, and the sum is layer-normalised.
    A projection of a pretrained ``sentence_encoder``'s vector is added likewise.
    In training, texts that share a word or a prefix share its dropout mask.
    """

    def __init__(
        self,
        vocabulary: int,
        word_size: int,
        hidden_size: int,
        layers: int,
        dropout: float = 0.0,
        word_dropout: float = 0.0,
        bag_of_words: bool = False,
        sentence_encoder: SentenceEncoder | None = None,
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, word_size, padding_idx=PAD)
        self.lstm = nn.LSTM(word_size, hidden_size, layers, batch_first=True, dropout=dropout * (layers > 1))
        self.word_dropout = Dropout(word_dropout)
        self.bag = Linear(word_size, hidden_size) if bag_of_words else None
        self.norm = nn.LayerNorm(hidden_size) if bag_of_words else nn.Identity()
        self.sentence_encoder = sentence_encoder
        if sentence_encoder is not None:
            size = sentence_encoder.size
            self.sentence = nn.Sequential(nn.LayerNorm(size), Dropout(word_dropout), Linear(size, hidden_size))

    @torch.no_grad()
    def start_embeddings(self, words: Sequence[str]) -> None:
        """Start the vocabulary's ``words`` from the sentence encoder's vectors, if there is one."""
        if self.sentence_encoder is not None:
            self.start_from(self.sentence_encoder.eval()(words))

    @torch.no_grad()
    def start_from(self, vectors: Tensor) -> None:
        """Start the words from the whitened main components of their ``[words, D]`` pretrained ``vectors``."""
        if len(vectors) <= self.embedding.embedding_dim:
            return
        components = torch.linalg.svd(vectors - vectors.mean(dim=0), full_matrices=False).U
        components = components[:, : self.embedding.embedding_dim]
        self.embedding.weight[UNKNOWN + 1 :, : components.size(1)] = components / components.std()

    def forward(self, table: TextTable) -> EncodedTexts:
        tree = table.tree
        words = self.word_dropout(self.embedding(in_vocabulary(tree.words, len(self.embedding.weight))))
        states = lstm_states(self.lstm, words, table)
        vectors = states.index_select(0, table.end).to(words.dtype)
        if self.bag is not None:
            word = tree.word[table.path].masked_fill(table.tokens == PAD, len(words))
            mean = F.embedding_bag(word, F.pad(words, (0, 0, 0, 1)), mode="mean", padding_idx=len(words))
            vectors = vectors + self.bag(mean)
        if self.sentence_encoder is not None:
            known = table.sentence_vectors
            sentences = self.sentence_encoder(table.sentences()) if known is None else known
            vectors = vectors + self.sentence(sentences.to(words.dtype))
        return EncodedTexts(self.norm(vectors), states, table)
