"""A text encoder that never encodes the same text twice, for inference on a growing dialog."""

import torch
from torch import Tensor, nn

from dialoggraph.data.collate import moved
from dialoggraph.data.ragged import Ragged
from dialoggraph.data.text.text_table import TextTable
from dialoggraph.data.text.tokenizer import PAD
from dialoggraph.nn.text.text_encoder import EncodedTexts, TextEncoder


class CachedEncoder(nn.Module):
    """Stands in for ``encoder``, whose weights must not change meanwhile."""

    def __init__(self, encoder: TextEncoder) -> None:
        super().__init__()
        self.encoder, self.embedding = encoder, encoder.embedding
        self._known: dict[bytes, tuple[Tensor, Tensor]] = {}

    def forward(self, table: TextTable) -> EncodedTexts:
        tokens = table.tokens.cpu().numpy()
        keys = [row[row != PAD].tobytes() for row in tokens]
        if new := [row for row, key in enumerate(keys) if key not in self._known]:
            part, rows = TextTable.of(Ragged.from_padded(tokens[new], tokens[new] != PAD), table.spelling)
            encoded = self.encoder(moved(part, table.tokens.device))
            words, real = encoded.words(torch.from_numpy(rows))
            for number, row in enumerate(new):
                self._known[keys[row]] = encoded.vectors[rows[number]], words[number][real[number]]
        vectors, word_states = zip(*(self._known[key] for key in keys), strict=True)
        states = word_states[0].new_empty(len(table.tree.word), word_states[0].size(1))
        states[table.path[table.tokens != PAD]] = torch.cat(word_states)
        return EncodedTexts(torch.stack(vectors), states, table)
