"""Recurrent encoders of a dialog, which take in a new round without reading the earlier ones again."""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from dialoggraph.data.collate import moved
from dialoggraph.data.ragged import Ragged
from dialoggraph.data.text.text_table import TextTable
from dialoggraph.data.text.tokenizer import PAD
from dialoggraph.data.turns import Turns, joined
from dialoggraph.nn.generation.cells import Cells, State
from dialoggraph.nn.generation.projections import Projection, WordEmbedding
from dialoggraph.nn.text.lstm_methods import lstm_states


class TextLSTM(nn.Module):
    """An LSTM over texts. Its methods take the embeddings as ``words``, since several LSTMs share them.

    `advance` and `all_states` run in fp32: autocast would give fp16 on a GPU, and raise on a CPU without bf16.

    Args:
        word_size: The size of a word's embedding.
        size: The size H of a state.
        layers: The number of layers.
    """

    def __init__(self, word_size: int, size: int, layers: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(word_size, size, layers, batch_first=True)
        # It starts as a running sum of its words, and so does not have to learn to remember the early ones.
        for _, recurrent, bias, _ in self.lstm.all_weights:
            recurrent.data.mul_(0.3)
            bias.data[size : 2 * size] += 3

    def forward(self, words: WordEmbedding, tokens: Tensor) -> Tensor:
        """Return the last states ``[..., H]`` of the texts ``tokens`` ``[..., L]``."""
        texts = tokens.flatten(0, -2).cpu().numpy()
        table, row = TextTable.of(Ragged.from_padded(texts, (texts != PAD) | (np.arange(texts.shape[1]) == 0)))
        table = moved(table, tokens.device)
        states = lstm_states(self.lstm, words(table.tree.words), table)
        return states.index_select(0, table.end[row]).unflatten(0, tokens.shape[:-1])

    def advance(self, words: WordEmbedding, tokens: Tensor, state: State) -> State:
        """Return h and c, both ``[layers, B, H]``, after reading ``tokens`` ``[B, L]`` from ``state``."""
        lengths = (tokens != PAD).sum(dim=1).clamp_min(1).cpu()
        packed = pack_padded_sequence(tokens, lengths, batch_first=True, enforce_sorted=False)
        with torch.autocast(tokens.device.type, enabled=False):
            return self.lstm(packed._replace(data=words(packed.data)), state)[1]

    def all_states(self, words: WordEmbedding, tokens: Tensor) -> Tensor:
        """Return the top states ``[B, L + 1, H]`` before the first of ``tokens`` ``[B, L]`` and after each."""
        with torch.autocast(tokens.device.type, enabled=False):
            return F.pad(self.lstm(words(tokens))[0], (0, 0, 1, 0))

    def blank(self, count: int) -> State:
        """Return h and c for ``count`` texts of which nothing was read."""
        return (self.lstm.all_weights[0][0].new_zeros(self.lstm.num_layers, count, self.lstm.hidden_size),) * 2


class DialogEncoder(nn.Module, ABC):
    """A questioner's encoder. `forward` gives what `start`, `add_round` and `state` give round by round."""

    @abstractmethod
    def forward(self, turns: Turns) -> Tensor:
        """Return the states ``[G, T + 1, H]`` after the caption and after each round of ``turns``."""

    @abstractmethod
    def start(self, turns: Turns) -> State:
        """Return the memory after the captions of ``turns``."""

    @abstractmethod
    def add_round(self, memory: State, pair: Tensor) -> State:
        """Return what ``memory`` becomes after one more QA ``pair`` ``[G, L]``."""

    @abstractmethod
    def state(self, memory: State) -> Tensor:
        """Return the state ``[G, H]`` that ``memory`` stands for."""


class HierarchicalEncoder(DialogEncoder):
    """Q-Bot's encoder (Das et al. 2017). One LSTM reads the caption and each pair, and a second reads its results.

    Args:
        words: The word embeddings.
        word_size: Their size.
        size: The size H of the result.
        layers: The number of layers of each LSTM.
    """

    def __init__(self, words: WordEmbedding, word_size: int, size: int, layers: int) -> None:
        super().__init__()
        self.words = words
        self.facts = TextLSTM(word_size, size, layers)
        self.fact_gates = Projection(size, 4 * size, bias=False)
        self.dialog = Cells(size, layers, forget_bias=2)

    def forward(self, turns: Turns) -> Tensor:
        memories = [self.start(turns)]
        for gates in self._gates(turns.pairs).unbind(1):
            memories.append(self.dialog(gates, memories[-1]))
        return torch.stack([self.state(memory) for memory in memories], dim=1)

    def start(self, turns: Turns) -> State:
        gates = self._gates(turns.caption)
        return self.dialog(gates, self.dialog.start(gates.new_zeros(len(gates), self.dialog.size)))

    def add_round(self, memory: State, pair: Tensor) -> State:
        return self.dialog(self._gates(pair), memory)

    def state(self, memory: State) -> Tensor:
        return self.dialog.output(memory)

    def _gates(self, tokens: Tensor) -> Tensor:
        return self.fact_gates(self.facts(self.words, tokens))


class ReCapEncoder(DialogEncoder):
    r"""ReCap's encoder (Testoni et al. 2019), :math:`\tanh(W [U c; V d])`, which has the caption c anew at every round.

    One LSTM gives c, and another reads all QA pairs in a row for d. Both are twice as wide as the result.

    Args:
        words: The word embeddings.
        word_size: Their size.
        size: The size H of the result.
        layers: The number of layers of each LSTM.
        reads: Which of the two parts to use.
        sentence_size: If given, c is instead a frozen sentence vector of this size.
    """

    def __init__(
        self,
        words: WordEmbedding,
        word_size: int,
        size: int,
        layers: int,
        reads: Literal["both", "caption", "dialog"] = "both",
        sentence_size: int | None = None,
    ) -> None:
        super().__init__()
        has_caption, has_dialog = reads != "dialog", reads != "caption"
        self.caption_lstm = TextLSTM(word_size, 2 * size, layers) if has_caption and not sentence_size else None
        self.qa_lstm = TextLSTM(word_size, 2 * size, layers) if has_dialog else None
        if self.caption_lstm or self.qa_lstm:
            self.words = words
        self.caption = Projection(sentence_size or 2 * size, size) if has_caption else None
        self.dialog = Projection(2 * size, size) if has_dialog else None
        self.join = Projection((has_caption + has_dialog) * size, size)

    def forward(self, turns: Turns) -> Tensor:
        caption = self._caption(turns)
        pairs = turns.pairs
        ends = F.pad((pairs != PAD).sum(dim=2).cumsum(dim=1), (1, 0))
        history = None
        if self.qa_lstm is not None:
            states = self.qa_lstm.all_states(self.words, joined(pairs.flatten(1)))
            history = states.gather(1, ends.unsqueeze(2).expand(-1, -1, states.size(2)))
        return self._state(caption.unsqueeze(1).expand(-1, ends.size(1), -1), history)

    def start(self, turns: Turns) -> State:
        return self._caption(turns), *(self.qa_lstm.blank(len(turns.caption)) if self.qa_lstm else ())

    def add_round(self, memory: State, pair: Tensor) -> State:
        return memory if self.qa_lstm is None else (memory[0], *self.qa_lstm.advance(self.words, pair, memory[1:]))

    def state(self, memory: State) -> Tensor:
        return self._state(memory[0], memory[1][-1] if self.qa_lstm else None)

    def _caption(self, turns: Turns) -> Tensor:
        if self.caption is None:
            return self.join.bias.new_zeros(len(turns.caption), 0)
        if self.caption_lstm is not None:
            return self.caption(self.caption_lstm(self.words, turns.caption))
        assert turns.caption_vectors is not None
        vectors = turns.caption_vectors.to(self.join.bias.dtype)
        return self.caption(F.layer_norm(vectors, vectors.shape[1:]))

    def _state(self, caption: Tensor, history: Tensor | None) -> Tensor:
        state = self.join(caption if self.dialog is None else torch.cat([caption, self.dialog(history)], dim=-1))
        return state.tanh()
