"""Texts from a decoder: greedy, sampled or by beam search, all in one loop."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from dialoggraph.errors import InputError
from dialoggraph.nn.generation.decoder import END, Decoder

Decoding = Literal["greedy", "beam", "sample"]
BEAM_WIDTH = 5
MAX_BEAM_WIDTH = 1000


class Found(NamedTuple):
    """W texts for each of G contexts, best first.

    Attributes:
        tokens: The texts, ``[G, W, L]``.
        log_p: Their log-probabilities, ``[G, W]``. Where there are fewer than W texts, the rest have -inf.
    """

    tokens: Tensor
    log_p: Tensor


@dataclass(frozen=True)
class Search:
    """A way to decode texts. Their probabilities are not normalised by length.

    Args:
        width: The number W of likeliest prefixes to keep. With 1 the search is greedy.
        sample: Whether to draw each word at random instead.
        generator: The source of those draws. By default it is the device's own.
    """

    width: int = 1
    sample: bool = False
    generator: torch.Generator | None = None

    @classmethod
    def named(cls, strategy: Decoding, beam_width: int = BEAM_WIDTH) -> Search:
        """Return the search for a user's ``strategy``. Only "beam" uses ``beam_width``."""
        if strategy not in ("greedy", "beam", "sample"):
            raise InputError(f"there is no strategy {strategy!r}; texts are found by greedy, beam or sample")
        if not 1 <= beam_width <= MAX_BEAM_WIDTH:
            raise InputError(f"the beam's width must be from 1 to {MAX_BEAM_WIDTH}, not {beam_width}")
        return cls(beam_width if strategy == "beam" else 1, strategy == "sample")

    @torch.no_grad()
    def __call__(self, decoder: Decoder, context: Tensor, avoid: Tensor | None = None) -> Found:
        """Decode texts for G contexts.

        Args:
            decoder: The language model.
            context: The contexts, ``[G, H]``.
            avoid: For each context, distinct texts that must not come out, ``[G, K, L]``.
        """
        games = len(context)
        width = self.width
        blocked = None if avoid is None or not avoid.size(1) else _Blocked(decoder, context, avoid)
        tokens = context.new_zeros(games * width, decoder.longest + 1, dtype=torch.long)
        log_p = torch.full((games * width,), -torch.inf, device=context.device)
        live = firsts = torch.arange(games, device=context.device) * width
        log_p[live] = 0
        state = decoder.start(context)
        for depth in range(decoder.longest + 1):
            word_log_p = decoder.next_word(state, depth, generating=True).float()
            word_scores = word_log_p
            if blocked is not None:
                word_scores = blocked.discount(word_log_p, live // width, tokens[live, :depth])
            best = self._best_words(word_scores)
            # A hypothesis that has ended has one extension, by another end that costs nothing.
            words = best.new_full((len(log_p), best.size(1)), END).index_copy_(0, live, best)
            next_log_p = F.pad(log_p.unsqueeze(1), (0, best.size(1) - 1), value=-torch.inf)
            scores = next_log_p.clone()
            scores[live] = log_p[live, None] + word_scores.gather(1, best)
            next_log_p[live] = log_p[live, None] + word_log_p.gather(1, best)
            next_log_p.masked_fill_(scores == -torch.inf, -torch.inf)
            kept = (scores.view(games, -1).topk(width).indices + firsts.unsqueeze(1) * best.size(1)).flatten()
            source = kept // best.size(1)
            word = words.flatten()[kept]
            log_p = next_log_p.flatten()[kept]

            tokens = tokens[source]
            tokens[:, depth] = word
            goes_on = ((word != END) & (log_p > -torch.inf)).nonzero().squeeze(1)
            if not len(goes_on):
                break
            state = decoder.step(state, torch.searchsorted(live, source[goes_on]), word[goes_on])
            live = goes_on
        return Found(tokens[:, :depth].view(games, width, depth), log_p.view(games, width))

    def _best_words(self, word_scores: Tensor) -> Tensor:
        if self.sample:
            total = word_scores.softmax(dim=1).cumsum(dim=1)
            draw = torch.rand(len(total), 1, generator=self.generator, device=total.device)
            return torch.searchsorted(total, (1 - draw) * total[:, -1:])
        if self.width == 1:
            return word_scores.max(dim=1, keepdim=True).indices
        return word_scores.topk(min(self.width, word_scores.size(1))).indices


class _Blocked:
    """Takes the blocked texts' probability away from every prefix of theirs.

    Barring only their ends would lead a search down a blocked text, and then make it add a senseless word.
    """

    def __init__(self, decoder: Decoder, context: Tensor, texts: Tensor) -> None:
        self.texts = F.pad(texts, (0, decoder.longest + 1 - texts.size(2)), value=END)
        which = torch.arange(len(texts), device=texts.device).repeat_interleave(texts.size(1))
        log_p = decoder(context, self.texts.flatten(0, 1)[:, :-1], which, torch.ones_like(which)).view(self.texts.shape)
        self.rest = log_p.float().flip(2).cumsum(2).flip(2).exp() * (self.texts[:, :, :1] != END)

    def discount(self, word_log_p: Tensor, game: Tensor, prefix: Tensor) -> Tensor:
        """``[B, V]``: the log-probability of saying a word and then completing a text that is not blocked."""
        depth = prefix.size(1)
        on_the_way = (self.texts[game, :, :depth] == prefix.unsqueeze(1)).all(dim=2)
        word = self.texts[game, :, depth]
        lost = torch.zeros_like(word_log_p).scatter_add_(1, word, self.rest[game, :, depth] * on_the_way)
        # Rounding must neither open a blocked text nor close all others.
        kept_share = (1 - lost / word_log_p.exp().clamp_min(1e-30)).clamp_min(1e-30)
        kept_share[:, END] *= ~(on_the_way & (word == END)).any(dim=1)
        return word_log_p + kept_share.log()
