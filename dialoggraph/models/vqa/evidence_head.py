"""What a VQA model's answer distribution adds to the scores of a round's candidates."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dialoggraph.data.text.tokenizer import PAD
from dialoggraph.nn import CuedLink, EMConv
from dialoggraph.nn.kernels.chosen_dots import chosen_dots

ANSWER_NODES = 8
# A word's log-probability is read through soft steps at these levels.
_LEVELS = (-0.7, -2.0, -4.0, -6.5, -9.0)
_WORD_CUES = 8
_HIDDEN = 32


class RoundEvidence(NamedTuple):
    """What the VQA model saw for S rounds, whose candidates have W distinct words.

    Args:
        rounds: ``[S]`` rows of the batch's rounds that have a photo.
        state: ``[S, D]`` states of its decoder.
        answer_tokens: ``[S, ANSWER_NODES]`` tokens of the likeliest first words.
        answer_log_probs: ``[S, ANSWER_NODES]`` log-probabilities of those.
        tokens: ``[W]`` tokens of the candidates' words, with padding first.
        log_probs: ``[S, W]`` log-probabilities that the answer starts with each of them.
        text_words: ``[T, L]`` words of each text, as positions in ``tokens``.
    """

    rounds: Tensor
    state: Tensor
    answer_tokens: Tensor
    answer_log_probs: Tensor
    tokens: Tensor
    log_probs: Tensor
    text_words: Tensor


class EvidenceHead(nn.Module):
    """A second round of EM, in which the query hears the photo, and the candidates' scores that follow from it.

    The VQA model's likeliest answers and its own state are observed nodes, with an edge into the query. The updated
    query scores each candidate, and decides how much it counts that the candidate says likely words.

    Args:
        word_size: The width of the word embeddings.
        channels: The width H of the query's and the candidates' states.
        vqa_size: The width D of the VQA model's states.
        dropout: The dropout on those states.
    """

    def __init__(self, word_size: int, channels: int, vqa_size: int, dropout: float) -> None:
        super().__init__()
        size = channels // 2
        self.query = nn.Sequential(nn.Dropout(dropout), nn.Linear(channels, size))
        self.answer = nn.Linear(word_size, size)
        self.summary = nn.Sequential(nn.LayerNorm(vqa_size), nn.Dropout(dropout), nn.Linear(vqa_size, size))
        self.conv = EMConv(size, em_steps=1, link=CuedLink(size, len(_LEVELS) + 1, _HIDDEN))
        self.out = nn.Linear(size, channels, bias=False)
        self.word_weights = nn.Linear(word_size, _WORD_CUES)
        self.word_levels = nn.Linear(len(_LEVELS) + 1, _WORD_CUES)
        self.cues = nn.Linear(_WORD_CUES + 3 * (len(_LEVELS) + 1), _HIDDEN)
        self.kind = nn.Linear(channels, _HIDDEN)
        self.gate = nn.Linear(size + 2 * (len(_LEVELS) + 1), 2 * _HIDDEN)
        self.register_buffer("levels", torch.tensor(_LEVELS))
        # A model that has not seen a photo yet scores as if it had no head.
        for weight in (self.out.weight, self.gate.weight, self.gate.bias):
            nn.init.zeros_(weight)

    def forward(
        self, state: Tensor, evidence: RoundEvidence, embeddings: Tensor, vectors: Tensor, rows: Tensor
    ) -> Tensor:
        """Return ``[S, K]`` scores.

        Args:
            state: ``[S, H]`` states of the queries, as inferred from the dialog.
            evidence: What the VQA model saw.
            embeddings: ``[V, word_size]`` word embeddings.
            vectors: ``[T, H]`` encodings of the texts.
            rows: ``[S, K]`` rows of the candidates in ``vectors``.
        """
        steps = self._steps(evidence.answer_log_probs)
        query = self._listen(state, evidence, embeddings, steps)
        shift, scale = self.gate(torch.cat([query, steps[:, :2].flatten(1)], dim=1)).unsqueeze(1).chunk(2, dim=2)
        cues = self.cues(self._word_cues(evidence, embeddings, rows)) + functional.embedding(rows, self.kind(vectors))
        return chosen_dots(self.out(query), vectors, rows) + (functional.gelu(cues + shift) * scale).mean(dim=2) * 4

    def _steps(self, log_probs: Tensor) -> Tensor:
        log_probs = log_probs.unsqueeze(-1)
        return torch.cat([log_probs.exp(), (log_probs - self.levels).sigmoid()], dim=-1)

    def _listen(self, state: Tensor, evidence: RoundEvidence, embeddings: Tensor, steps: Tensor) -> Tensor:
        query = self.query(state) + self.summary(evidence.state)
        answers = self.answer(functional.embedding(evidence.answer_tokens, embeddings)).flatten(0, 1)
        queries = torch.arange(len(query), device=query.device)
        target = queries.repeat_interleave(steps.size(1))
        edge_index = torch.stack([len(query) + torch.arange(len(target), device=query.device), target])
        x = torch.cat([query, answers])
        observed = torch.arange(len(x), device=x.device) >= len(query)
        x, _ = self.conv.infer(x, edge_index, observed, steps.flatten(0, 1), missing=queries)
        return x[: len(query)]

    def _word_cues(self, evidence: RoundEvidence, embeddings: Tensor, rows: Tensor) -> Tensor:
        """``[S, K, cues]``: how likely all of a candidate's words are, its first, its best and its worst."""
        words = evidence.text_words[rows]
        real = words != PAD
        log_probs = evidence.log_probs.gather(1, words.flatten(1)).view_as(words)
        weights = self.word_weights(functional.embedding(evidence.tokens, embeddings))
        each = functional.embedding(words[real], weights) * self.word_levels(self._steps(log_probs[real]))
        owner = torch.arange(rows.numel(), device=rows.device).view(*rows.shape, 1).expand_as(words)[real]
        total = each.new_zeros(rows.numel(), _WORD_CUES).index_add(0, owner, each).unflatten(0, rows.shape)
        best = log_probs.masked_fill(~real, -torch.inf).amax(dim=2)
        worst = log_probs.masked_fill(~real, 0).amin(dim=2)
        return torch.cat([total, self._steps(torch.stack([log_probs[..., 0], best, worst], dim=2)).flatten(2)], dim=2)
