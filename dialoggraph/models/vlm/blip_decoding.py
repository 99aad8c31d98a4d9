"""The answers to a few questions as one growing prefix tree, so that a shared beginning is decoded once."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from dialoggraph.models.vlm.blip_layers import DECODER, BlipLayers, Memory

MAX_ANSWER_PIECES = 8
# A beam is given up when it is this far, in log-probability, behind the likeliest one, ended or not.
BEAM_MARGIN = 4.0


class Beam(NamedTuple):
    """An answer's word ``pieces``, without the end mark, and their ``log_prob``."""

    pieces: tuple[int, ...]
    log_prob: float


class AnswerTree:
    """BLIP's decoder over a prefix tree, whose root ``q`` is the empty answer to question ``q``.

    Args:
        layers: The model.
        question_states: ``[tokens, channels]`` states of the packed questions.
        question_of: ``[tokens]`` numbers of the questions that the states belong to.
    """

    def __init__(self, layers: BlipLayers, question_states: Tensor, question_of: Tensor) -> None:
        self._layers = layers
        self._cross = layers.cross_memories(DECODER, question_states)
        self._question_of = question_of
        self._questions = int(question_of[-1]) + 1
        self._end = layers.text["sep_token_id"]
        self._past: list[Memory] = []
        self._node: dict[tuple[int, tuple[int, ...]], int] = {}
        self._states = question_states[:0]

    @cached_property
    def first_states(self) -> Tensor:
        """``[questions, channels]``: the states that predict each answer's first piece."""
        return self.states([(question, ()) for question in range(self._questions)])

    @cached_property
    def first_words(self) -> Tensor:
        """``[questions, vocabulary]``: the log-probabilities of each answer's first piece."""
        return self._layers.next_words(self.first_states)

    def states(self, prefixes: Sequence[tuple[int, tuple[int, ...]]]) -> Tensor:
        """Return ``[prefixes, channels]`` states that predict what follows each (question, pieces so far)."""
        wanted = dict.fromkeys((q, pieces[:end]) for q, pieces in prefixes for end in range(len(pieces) + 1))
        if new := [prefix for prefix in wanted if prefix not in self._node]:
            self._grow(new)
        return self._states[[self._node[prefix] for prefix in prefixes]]

    def log_likelihoods(self, answers: Sequence[tuple[int, tuple[int, ...]]]) -> Tensor:
        """Return the ``[answers]`` log-probabilities of each (question, pieces), with its end mark."""
        if not answers:
            return self._states.new_zeros(0)
        steps = [
            (number, (question, pieces[:place]), piece)
            for number, (question, pieces) in enumerate(answers)
            for place, piece in enumerate((*pieces, self._end))
        ]
        numbers, prefixes, following = zip(*steps, strict=True)
        row = {prefix: place for place, prefix in enumerate(dict.fromkeys(prefixes))}
        log_probs = self._layers.next_words(self.states(list(row)))
        chosen = log_probs[[row[prefix] for prefix in prefixes], list(following)]
        return chosen.new_zeros(len(answers)).index_add_(0, torch.tensor(numbers, device=chosen.device), chosen)

    def beam_search(self, width: int, marks: Tensor, endings: Tensor) -> list[list[Beam]]:
        """Return up to ``width`` whole answers for each question, the likeliest first.

        Args:
            width: The number of beams for each question.
            marks: Ids of the pieces that are not text, and so never part of an answer.
            endings: Ids of the pieces that continue a word, and so never start an answer.
        """
        ended: list[list[Beam]] = [[] for _ in range(self._questions)]
        growing = [(question, Beam((), 0.0)) for question in range(self._questions)]
        while growing:
            if growing[0][1].pieces:
                log_probs = self._layers.next_words(self.states([(number, beam.pieces) for number, beam in growing]))
                banned = marks
            else:
                log_probs = self.first_words
                banned = torch.cat([marks, endings])
            best = log_probs.index_fill(1, banned, -torch.inf).topk(width)
            longer: list[list[Beam]] = [[] for _ in range(self._questions)]
            for row, (question, beam) in enumerate(growing):
                if beam.pieces:
                    ended[question].append(Beam(beam.pieces, beam.log_prob + log_probs[row, self._end].item()))
                for piece, log_prob in zip(best.indices[row].tolist(), best.values[row].tolist(), strict=True):
                    if len(beam.pieces) < MAX_ANSWER_PIECES:
                        longer[question].append(Beam((*beam.pieces, piece), beam.log_prob + log_prob))
            ended = [_likeliest(beams, width) for beams in ended]
            growing = [
                (question, beam)
                for question, beams in enumerate(longer)
                for beam in _likeliest(beams, width)
                if beam.log_prob > max(other.log_prob for other in [*beams, *ended[question]]) - BEAM_MARGIN
            ]
        return ended

    def _grow(self, new: list[tuple[int, tuple[int, ...]]]) -> None:
        self._node.update({prefix: len(self._states) + place for place, prefix in enumerate(new)})
        mask = torch.zeros(len(new), len(self._node), dtype=torch.bool)
        for row, (question, pieces) in enumerate(new):
            mask[row, [self._node[question, pieces[:end]] for end in range(len(pieces) + 1)]] = True
        start = self._layers.text["bos_token_id"]
        rows = [(pieces[-1] if pieces else start, len(pieces), question) for question, pieces in new]
        tokens, positions, questions = torch.tensor(rows, device=self._states.device).T
        decoded, self._past = self._layers.text_states(
            DECODER,
            tokens,
            positions,
            mask.to(tokens.device),
            self._cross,
            cross_mask=questions[:, None] == self._question_of,
            past=self._past,
        )
        self._states = torch.cat([self._states, self._layers.answer_states(decoded)])


def _likeliest(beams: list[Beam], count: int) -> list[Beam]:
    return sorted(beams, key=lambda beam: -beam.log_prob)[:count]
