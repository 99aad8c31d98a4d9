"""An LSTM language model that starts from a context vector: the questions and answers of every bot."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dialoggraph.data.text.passages import TEXT_WORDS
from dialoggraph.data.text.tokenizer import PAD, UNKNOWN
from dialoggraph.nn.generation.cells import Cells, State
from dialoggraph.nn.kernels.dropout import Dropout

END = PAD
# Inference works on about this many values at once. A GPU needs larger pieces to be kept busy.
CPU_VALUES = 2**24
GPU_VALUES = 2**27


class Decoder(nn.Module):
    """A distribution over texts of 1 to ``longest`` words. The padding id both starts and ends a text.

    When ``speaking`` the unknown word has no probability, since it cannot be written down.
    """

    def __init__(
        self, vocabulary: int, word_size: int, size: int, layers: int, dropout: float = 0.0, longest: int = TEXT_WORDS
    ) -> None:
        super().__init__()
        self.longest = longest
        self.embedding = nn.Embedding(vocabulary, word_size)
        self.word_gates = nn.Linear(word_size, 4 * size, bias=False)
        self.cells = Cells(size, layers)
        self.dropout = Dropout(dropout)
        self.words = nn.Linear(size, vocabulary)

    @property
    def rows_at_once(self) -> int:
        """How many texts fit a bounded amount of memory, with their logits and gates."""
        values = CPU_VALUES if self.words.bias.is_cpu else GPU_VALUES
        return max(1, values // (self.words.out_features + 2 * self.word_gates.out_features))

    def start(self, context: Tensor) -> State:
        """The state before the first word, from ``context`` ``[B, H]``."""
        gates = self.word_gates(self.embedding.weight[END : END + 1])
        return self.cells(gates, self.cells.start(context))

    def step(self, state: State, parent: Tensor, token: Tensor) -> State:
        """The states after the rows ``parent`` have said ``token``."""
        return self.cells(self.word_gates(self.embedding(token)), state, parent)

    def next_word(self, state: State, depth: int, speaking: bool = False) -> Tensor:
        """``[B, V]`` log-probabilities, in full precision, after ``depth`` words."""
        banned = torch.zeros_like(self.words.bias, dtype=torch.bool)
        banned[END], banned[UNKNOWN] = depth == 0, speaking
        if depth == self.longest:
            banned[END + 1 :] = True
        hidden = self.dropout(self.cells.output(state))
        logits = F.linear(hidden, self.words.weight, self.words.bias.masked_fill(banned, -torch.inf))
        return logits.log_softmax(dim=1, dtype=self.words.bias.dtype)

    def forward(
        self, context: Tensor, tokens: Tensor, which: Tensor | None = None, speaking: Tensor | None = None
    ) -> Tensor:
        """``[T, L + 1]``: the log-probability of each word of T texts and of their ends; 0 for padding.

        Text t of ``tokens`` ``[T, L]`` follows the row ``which[t]`` of ``context``, or the row t. Texts of one context
        share the work on a common prefix. An empty text is padding throughout. ``speaking`` is ``[T]``.
        """
        vocabulary, tokens = len(self.embedding.weight), F.pad(tokens, (0, 1), value=END)
        result = self.words.bias.new_zeros(tokens.shape)
        alive = (tokens[:, 0] != END).nonzero().squeeze(1)
        node, state = alive if which is None else which[alive], self.start(context)
        for depth in range(tokens.size(1)):
            choice = node * vocabulary + tokens[alive, depth]
            every = self.next_word(state, depth)
            log_p = every.flatten().index_select(0, choice)
            if speaking is not None:
                unknown = every[:, UNKNOWN].index_select(0, node).exp().clamp_max(1 - 1e-6)
                log_p = log_p - (-unknown * speaking[alive]).log1p()
            result[alive, depth] = log_p
            goes_on = choice % vocabulary != END
            if not len(alive := alive[goes_on]):
                break
            prefixes, node = choice[goes_on].unique(return_inverse=True)
            state = self.step(state, prefixes // vocabulary, prefixes % vocabulary)
        return result

    def log_likelihood(self, context: Tensor, tokens: Tensor, which: Tensor) -> Tensor:
        """Return the log-probability ``[T]`` of any number of whole texts, working on `rows_at_once` at a time.

        The arguments are those of `forward`.
        """
        parts = []
        for texts, rows in zip(tokens.split(self.rows_at_once), which.split(self.rows_at_once), strict=True):
            used, place = rows.unique(return_inverse=True)
            parts.append(self(context[used], texts, place).sum(dim=1))
        return torch.cat(parts)

    def of_rounds(self, contexts: Tensor, texts: Tensor, speaking: Tensor | None = None) -> Tensor:
        """``[G, T]``: the log-probability of each text ``[G, T, L]`` after its context ``[G, T, H]``."""
        log_p = self(
            contexts.flatten(0, 1), texts.flatten(0, 1), None, speaking if speaking is None else speaking.flatten()
        )
        return log_p.sum(dim=1).view(texts.shape[:2])
