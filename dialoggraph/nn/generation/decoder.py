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

    Args:
        vocabulary: The number V of tokens.
        word_size: The size of a word's embedding.
        size: The size H of a context and of the LSTM's state.
        layers: The number of LSTM layers.
        dropout: The share of the top state to drop in training.
        longest: The most words in a text.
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
        """Return the state before the first word, from ``context`` ``[B, H]``."""
        gates = self.word_gates(self.embedding.weight[END : END + 1])
        return self.cells(gates, self.cells.start(context))

    def step(self, state: State, parent: Tensor, token: Tensor) -> State:
        """Return the states after the rows ``parent`` ``[B]`` of ``state`` have each read a ``token`` ``[B]``."""
        return self.cells(self.word_gates(self.embedding(token)), state, parent)

    def next_word(self, state: State, depth: int, generating: bool = False) -> Tensor:
        """Return the next word's log-probabilities ``[B, V]``, in full precision.

        Args:
            state: The state after the words so far.
            depth: The number of those words.
            generating: Whether to rule out the unknown word, which cannot be written down.
        """
        banned = torch.zeros_like(self.words.bias, dtype=torch.bool)
        banned[END] = depth == 0
        banned[UNKNOWN] = generating
        if depth == self.longest:
            banned[END + 1 :] = True
        hidden = self.dropout(self.cells.output(state))
        logits = F.linear(hidden, self.words.weight, self.words.bias.masked_fill(banned, -torch.inf))
        return logits.log_softmax(dim=1, dtype=self.words.bias.dtype)

    def forward(
        self, context: Tensor, tokens: Tensor, which: Tensor | None = None, generating: Tensor | None = None
    ) -> Tensor:
        """Return the log-probability ``[T, L + 1]`` of each word of T texts and of their ends. Padding gets 0.

        Texts of one context share the work on a common prefix.

        Args:
            context: The contexts, ``[B, H]``.
            tokens: The texts, ``[T, L]``. An empty text is padding throughout.
            which: The context that each text follows, ``[T]``. By default text t follows context t.
            generating: Whether a text is scored as it would be generated, without the unknown word, ``[T]``.
        """
        vocabulary = len(self.embedding.weight)
        tokens = F.pad(tokens, (0, 1), value=END)
        result = self.words.bias.new_zeros(tokens.shape)
        alive = (tokens[:, 0] != END).nonzero().squeeze(1)
        node = alive if which is None else which[alive]
        state = self.start(context)
        for depth in range(tokens.size(1)):
            choice = node * vocabulary + tokens[alive, depth]
            every = self.next_word(state, depth)
            log_p = every.flatten().index_select(0, choice)
            if generating is not None:
                unknown = every[:, UNKNOWN].index_select(0, node).exp().clamp_max(1 - 1e-6)
                log_p = log_p - (-unknown * generating[alive]).log1p()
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

    def of_rounds(self, contexts: Tensor, texts: Tensor, generating: Tensor | None = None) -> Tensor:
        """Return the log-probability ``[G, T]`` of ``texts`` ``[G, T, L]`` after their ``contexts`` ``[G, T, H]``.

        ``generating`` ``[G, T]`` is as for `forward`.
        """
        log_p = self(
            contexts.flatten(0, 1),
            texts.flatten(0, 1),
            None,
            generating if generating is None else generating.flatten(),
        )
        return log_p.sum(dim=1).view(texts.shape[:2])
