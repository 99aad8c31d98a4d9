"""What a VQA model's answer distribution adds to the scores of a round's candidates."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dialoggraph.data.text.tokenizer import PAD
from dialoggraph.nn import CuedLink, EMConv
from dialoggraph.nn.reasoners import EncodedCandidates

ANSWER_NODES = 8
# A word's log-probability is read through soft steps at these levels.
_LEVELS = (-0.7, -2.0, -4.0, -6.5, -9.0)
_STEPS = len(_LEVELS) + 1
# The answers are averaged once by their probabilities, and once more evenly.
_SHARPNESS = (1.0, 0.3)
_WORD_CUES = 8
_SIZE = 32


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

    The VQA model's likeliest answers are observed nodes, each with an edge into the query. The updated query decides
    how far the dialog's own scores are trusted, and how much it counts that a candidate says likely words. The head is
    narrow because dialogs with a photo are few: a wider one learned them by heart.

    Args:
        word_size: The width of the word embeddings.
        channels: The width H of the query's and the candidates' states.
        vqa_size: The width D of the VQA model's states.
        dropout: The dropout on the query's state.
    """

    def __init__(self, word_size: int, channels: int, vqa_size: int, dropout: float) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.Dropout(dropout), nn.Linear(channels, _SIZE))
        norm = nn.LayerNorm(vqa_size, elementwise_affine=False)
        self.summary = nn.Sequential(norm, nn.Dropout(0.5), nn.Linear(vqa_size, _SIZE))
        self.answer = nn.Linear(word_size, _SIZE)
        self.conv = EMConv(_SIZE, em_steps=1, link=CuedLink(_SIZE, _STEPS, _SIZE // 2))
        self.mean_answer = nn.Linear(word_size, _SIZE)
        self.word_weights = nn.Linear(word_size, _WORD_CUES)
        self.word_levels = nn.Linear(_STEPS, _WORD_CUES)
        self.cues = nn.Linear(_WORD_CUES + 6 * _STEPS + 2 * len(_SHARPNESS) + 2, _SIZE)
        self.kind = nn.Sequential(nn.Dropout(0.3), nn.Linear(channels + 2 * word_size, _SIZE))
        self.gate = nn.Linear(_SIZE + 2 * _STEPS, 2 * _SIZE + 1)
        # A model that has not seen a photo yet scores as if it had no head.
        nn.init.zeros_(self.gate.weight)
        nn.init.zeros_(self.gate.bias)

    def forward(
        self, scores: Tensor, state: Tensor, evidence: RoundEvidence, embeddings: Tensor, candidates: EncodedCandidates
    ) -> Tensor:
        """Return the ``[S, K]`` scores in the light of the evidence.

        Args:
            scores: ``[S, K]`` scores from the dialog alone, with -inf for padding.
            state: ``[S, H]`` states of the queries, as inferred from the dialog.
            evidence: What the VQA model saw.
            embeddings: ``[V, word_size]`` word embeddings.
            candidates: The candidates of these rounds.
        """
        is_padding = candidates.row < 0
        rows = candidates.row.clamp_min(0)
        answers = functional.embedding(evidence.answer_tokens, embeddings)
        steps = _steps(evidence.answer_log_probs)
        query = self._listen(self.query(state) + self.summary(evidence.state), answers, steps)
        gates = self.gate(torch.cat([query, steps[:, :2].flatten(1)], dim=1))
        shift, scale, trust = gates.split(_SIZE, dim=1)

        words = evidence.text_words[rows]
        vectors = functional.embedding(evidence.tokens, embeddings)
        log_probs = evidence.log_probs.gather(1, words.flatten(1)).view_as(words)
        cues = [
            self._likelihoods(log_probs, vectors, words),
            _similarities(evidence, answers, vectors, words),
            _expectations(scores.detach(), log_probs, words, len(vectors)),
        ]
        # The dialog's own vectors hardly tell "yes" from "no", since both fit the same questions.
        kinds = self.kind(torch.cat([candidates.vectors, *_wording(evidence.text_words, vectors)], dim=1))
        hidden = self.cues(torch.cat(cues, dim=2)) + functional.embedding(rows, kinds)
        seen = 4 * (functional.gelu(hidden + shift.unsqueeze(1)) * scale.unsqueeze(1)).mean(dim=2)
        return (scores.masked_fill(is_padding, 0) * (1 + trust.tanh() / 2) + seen).masked_fill(is_padding, -torch.inf)

    def _listen(self, query: Tensor, answers: Tensor, steps: Tensor) -> Tensor:
        x = torch.cat([query, self.answer(answers).flatten(0, 1)])
        nodes = torch.arange(len(x), device=x.device)
        queries, sources = nodes[: len(query)], nodes[len(query) :]
        edge_index = torch.stack([sources, (sources - len(query)) // answers.size(1)])
        x, _ = self.conv.infer(x, edge_index, nodes >= len(query), steps.flatten(0, 1), missing=queries)
        return x[: len(query)] + self.mean_answer((answers * steps[..., :1]).sum(dim=1))

    def _likelihoods(self, log_probs: Tensor, vectors: Tensor, words: Tensor) -> Tensor:
        """``[S, K, cues]``: how likely all of a candidate's words are, its first, its best and its worst."""
        real = words != PAD
        each = functional.embedding(words, self.word_weights(vectors)) * self.word_levels(_steps(log_probs))
        best = log_probs.masked_fill(~real, -torch.inf).amax(dim=2)
        worst = log_probs.masked_fill(~real, 0).amin(dim=2)
        single = _steps(torch.stack([log_probs[..., 0], best, worst], dim=2)).flatten(2)
        return torch.cat([(each * real.unsqueeze(3)).sum(dim=2), single], dim=2)


def _wording(words: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor]:
    """``[T, word_size]`` twice: the embedding of each text's first word, and the scaled sum of all of them."""
    count = (words != PAD).sum(dim=1, keepdim=True).clamp_min(1)
    total = functional.embedding_bag(words, vectors, mode="sum", padding_idx=PAD)
    return functional.embedding(words[:, 0], vectors), total / count.sqrt()


def _similarities(evidence: RoundEvidence, answers: Tensor, vectors: Tensor, words: Tensor) -> Tensor:
    """``[S, K, cues]``: how near a candidate's first word and its nearest come to the answers, as "grey" to "gray"."""
    shares = torch.stack([(evidence.answer_log_probs * sharpness).softmax(dim=1) for sharpness in _SHARPNESS], dim=1)
    table = shares @ functional.normalize(answers, dim=2) @ functional.normalize(vectors, dim=1).T
    each = table.gather(2, words.flatten(1).unsqueeze(1).expand(-1, len(_SHARPNESS), -1)).unflatten(2, words.shape[1:])
    nearest = each.masked_fill((words == PAD).unsqueeze(1), -1).amax(dim=3)
    return 3 * torch.cat([each[..., 0], nearest], dim=1).transpose(1, 2)


def _expectations(scores: Tensor, log_probs: Tensor, words: Tensor, vocabulary: int) -> Tensor:
    """``[S, K, cues]``: how far the dialog alone expects a candidate, its first word and its best.

    What the dialog expects anyway should not count twice, so the last cues say how much likelier the photo makes them.
    """
    expected = scores.softmax(dim=1)
    best = log_probs.masked_fill(words == PAD, -torch.inf).argmax(dim=2)
    places = torch.stack([torch.zeros_like(best), best], dim=2)
    nothing = expected.new_zeros(len(words), vocabulary)
    by_word = [nothing.scatter_add(1, word, expected).gather(1, word) for word in words.gather(2, places).unbind(2)]
    log_expected = (torch.stack([expected, *by_word], dim=2) + 1e-6).log()
    news = log_probs.gather(2, places).clamp_min(-12) - log_expected[..., 1:]
    return torch.cat([_steps(log_expected).flatten(2), (news / 4).tanh()], dim=2)


def _steps(log_probs: Tensor) -> Tensor:
    """``[...]`` to ``[..., _STEPS]``: the probability, and a soft step at each level."""
    return torch.stack([log_probs.exp(), *((log_probs - level).sigmoid() for level in _LEVELS)], dim=-1)
