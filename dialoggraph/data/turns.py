"""Whole dialogs as padded token ids, for the bots that read them turn by turn."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dialoggraph.data.corpus import ABSENT
from dialoggraph.data.text.passages import Passages
from dialoggraph.data.text.tokenized import TokenizedCorpus
from dialoggraph.data.text.tokenizer import PAD


class Turns(NamedTuple):
    """G dialogs of up to T rounds. What was not said is all padding.

    Attributes:
        caption: ``[G, L]``.
        question, answer: ``[G, T, L]``.
        caption_vectors: ``[G, D]``, from a frozen sentence encoder, for a bot that has one.
    """

    caption: Tensor
    question: Tensor
    answer: Tensor
    caption_vectors: Tensor | None = None

    @classmethod
    def of(cls, tokenized: TokenizedCorpus, dialogs: np.ndarray, rounds: int | None = None) -> Turns:
        """The dialogs' first ``rounds`` rounds, or all."""
        corpus = tokenized.corpus
        lengths = np.diff(corpus.round_ptr)[dialogs]
        place = np.arange(lengths.max() if rounds is None else rounds)
        real = place < lengths[:, None]
        row = np.where(real, corpus.round_ptr[dialogs, None] + place, 0)

        def said(texts: np.ndarray) -> Tensor:
            known = real & (texts[row] != ABSENT)
            words = tokenized.tokens(texts[row][known]).padded(PAD, 1)
            tokens = np.full((*known.shape, words.shape[1]), PAD)
            tokens[known] = words
            return torch.from_numpy(tokens)

        captions, known = Passages(corpus).caption(dialogs), tokenized.sentence_vectors
        return cls(
            torch.from_numpy(tokenized.tokens(captions).padded(PAD)),
            said(corpus.question),
            said(corpus.answer),
            None if known is None else torch.from_numpy(known.vectors[known.row[captions]]),
        )

    @property
    def answered(self) -> Tensor:
        """``[G, T]``."""
        return self.answer[:, :, 0] != PAD

    @property
    def pairs(self) -> Tensor:
        """``[G, T, L]``: each question followed by its answer."""
        return joined(self.question, self.answer)

    def extended(self, question: Tensor, answer: Tensor) -> Turns:
        """With one more round, of texts ``[G, L]``."""
        return self._replace(question=_appended(self.question, question), answer=_appended(self.answer, answer))


def joined(*texts: Tensor) -> Tensor:
    """The texts ``[..., L]`` one after another, with all padding at the end and no more of it than needed."""
    tokens = torch.cat(texts, dim=-1)
    order = (tokens == PAD).to(torch.uint8).argsort(dim=-1, stable=True)
    longest = int((tokens != PAD).sum(dim=-1).max()) if tokens.numel() else 0
    return tokens.gather(-1, order[..., : max(longest, 1)])


def widened(tokens: Tensor, width: int) -> Tensor:
    return F.pad(tokens, (0, max(width - tokens.size(-1), 0)), value=PAD)


def _appended(rounds: Tensor, text: Tensor) -> Tensor:
    return torch.cat([widened(rounds, text.size(1)), widened(text, rounds.size(2)).unsqueeze(1)], dim=1)
