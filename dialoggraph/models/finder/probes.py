"""The finder's model of the person who answers: for each yes-or-no question, a linear probe on the image's vector."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dialoggraph.models.finder.wording import subject, verdict
from dialoggraph.training.probe_fitting import fit_probes

# The chance that an answer is wrong. It bounds the harm of one, so that later answers can make up for it.
MISTAKES = 0.01


class Asked(NamedTuple):
    """A question's ``row`` among the probes, and whether it asks the ``opposite`` of that row."""

    row: int
    opposite: bool


@dataclass(frozen=True, eq=False)
class Probes:
    """Q ``questions``, with the ``weight`` ``[Q, C]`` and ``bias`` ``[Q]`` that give an image's logit of yes."""

    questions: Sequence[str]
    weight: Tensor
    bias: Tensor

    def find(self, question: str) -> Asked | None:
        """Return the probe for a question or a paraphrase of it, if there is one."""
        # "Sunny?" and "any beach?" ask what "is it sunny" and "is it on a beach" do.
        for key, opposite in map(subject, (question, f"is it {question}")):
            if key in self._by_subject and question.strip():
                row, own_opposite = self._by_subject[key]
                return Asked(row, opposite != own_opposite)
        return None

    def answered(self, question: str, answer: str) -> tuple[int, bool] | None:
        """Return the row that a round answers and whether it says yes, or None if no probe models the round."""
        said = verdict(answer)
        asked = self.find(question) if said in ("yes", "no") else None
        return None if asked is None else (asked.row, (said == "yes") != asked.opposite)

    def log_likelihoods(self, rows: Sequence[int], images: Tensor) -> Tensor:
        """Return ``[rows, 2, N]`` log-probabilities of no and of yes, for ``[N, C]`` unit vectors."""
        chosen = list(rows)
        yes = MISTAKES + (1 - 2 * MISTAKES) * F.linear(images, self.weight[chosen], self.bias[chosen]).T.sigmoid()
        return torch.stack([1 - yes, yes], dim=1).log()

    @cached_property
    def _by_subject(self) -> dict[str, tuple[int, bool]]:
        return {key: (row, opposite) for row, (key, opposite) in enumerate(map(subject, self.questions))}


class ProbeBank(nn.Module):
    """Stores the probes of a model's own questions, and makes one for any other question from its text.

    Args:
        questions: The model's own Q questions.
        width: The length C of image and text vectors.
    """

    weight: Tensor
    bias: Tensor
    means: Tensor
    shared: Tensor

    def __init__(self, questions: Sequence[str], width: int) -> None:
        super().__init__()
        self.questions = questions
        self.register_buffer("weight", torch.zeros(len(questions), width))
        self.register_buffer("bias", torch.zeros(len(questions)))
        # The mean image and the mean question; the slope and the bias that all probes share.
        self.register_buffer("means", torch.zeros(2, width))
        self.register_buffer("shared", torch.tensor([1.0, 0.0]))

    def forward(
        self, others: Sequence[str] = (), texts: Tensor | None = None, whitening: Tensor | None = None
    ) -> Probes:
        """Return the stored probes, followed by new ones for ``others``, whose vectors ``texts`` are ``[O, C]``."""
        if texts is None or whitening is None:
            return Probes(self.questions, self.weight, self.bias)
        weight = self.shared[0] * self._directions(texts, whitening) @ whitening
        bias = self.shared[1] - weight @ self.means[0]
        return Probes([*self.questions, *others], torch.cat([self.weight, weight]), torch.cat([self.bias, bias]))

    def fit(self, images: Tensor, texts: Tensor, whitening: Tensor, rounds: Iterable[tuple[int, str, str]]) -> None:
        """Fit the probes to the rounds that answer one of the questions with yes or no.

        Args:
            images: ``[N, C]`` unit vectors.
            texts: ``[Q, C]``, the questions' vectors.
            whitening: ``[C, C]``, symmetric. It evens out the images' variance.
            rounds: For each, the image's row, a question and its answer.
        """
        probes = self()
        counts = torch.zeros(2, len(images), len(self.questions))
        for image, question, answer in rounds:
            if found := probes.answered(question, answer):
                counts[int(found[1]), image, found[0]] += 1
        self.means.copy_(torch.stack([images.mean(dim=0), F.normalize(texts).mean(dim=0)]))
        whitened = (images - self.means[0]) @ whitening
        spread = whitened.std().clamp_min(1e-6)
        fitted = fit_probes(whitened / spread, self._directions(texts, whitening), *counts.flip(0).to(images.device))
        self.weight.copy_(fitted.weight @ whitening / spread)
        self.bias.copy_(fitted.bias - self.weight @ self.means[0])
        self.shared.copy_(torch.stack([fitted.slope / spread, fitted.usual_bias]))

    def _directions(self, texts: Tensor, whitening: Tensor) -> Tensor:
        return F.normalize((F.normalize(texts) - self.means[1]) @ whitening)
