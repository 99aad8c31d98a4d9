"""A corpus's texts in the vocabulary of one model."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
import torch

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.ragged import Ragged
from dialoggraph.data.text.passages import Passages
from dialoggraph.data.text.text_table import TextTable
from dialoggraph.data.text.tokenizer import Tokenizer


class SentenceVectors(NamedTuple):
    """A frozen encoder's ``vectors``, and each passage's ``row`` in them."""

    vectors: np.ndarray
    row: np.ndarray


@dataclass(eq=False)
class TokenizedCorpus:
    """Gives the token ids of any of a corpus's passages.

    Args:
        corpus: The dialogs. They are split into words by the tokenizer's rules.
        tokenizer: The model's vocabulary.
        spelled: Whether tables carry their words, for a pretrained encoder that knows more than the tokenizer.
        sentence_vectors: That encoder's output, where it was computed beforehand.
        wide: Whether to lay the tables out for a GPU.
    """

    corpus: Corpus
    tokenizer: Tokenizer
    _: KW_ONLY
    spelled: bool = False
    sentence_vectors: SentenceVectors | None = None
    wide: bool = False

    def __post_init__(self) -> None:
        self.corpus = self.corpus.normalised(self.tokenizer.rules)
        lexicon = list(self.corpus.texts.lexicon)
        self._token_of_word = self.tokenizer.distinct_ids(lexicon) if self.spelled else self.tokenizer.ids(lexicon)
        self._spelling = dict(zip(self._token_of_word.tolist(), lexicon, strict=True)) if self.spelled else None

    def tokens(self, passages: np.ndarray) -> Ragged:
        words = Passages(self.corpus).words(passages)
        return Ragged(self._token_of_word[words.values], words.ptr)

    def table_of(self, tokens: Ragged) -> tuple[TextTable, np.ndarray]:
        """The table of the distinct rows of ``tokens``, and each one's row in it."""
        return TextTable.of(tokens, self._spelling, self.wide)

    def text_table(self, passages: np.ndarray) -> tuple[TextTable, np.ndarray]:
        """The table of the distinct texts among ``passages``, and each passage's row in it."""
        distinct, position = np.unique(passages, return_inverse=True)
        table, row = self.table_of(self.tokens(distinct))
        if (known := self.sentence_vectors) is not None:
            one_of_each = distinct[np.unique(row, return_index=True)[1]]
            table = table._replace(sentence_vectors=torch.from_numpy(known.vectors[known.row[one_of_each]]))
        return table, row[position]
