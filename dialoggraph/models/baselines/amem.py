"""Attention memory (Seo et al. 2017)."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dialoggraph.models.baselines.baseline import SCHEDULE, Baseline, Rounds, rows_of
from dialoggraph.models.registry import Preset, register
from dialoggraph.nn.attention import GuidedAttention, masked_softmax


@register("amem")
class AttentionMemory(Baseline):
    """The question recalls an earlier round's attention over the regions, and mixes it with its own.

    The memory's keys are the rounds' texts. It has an empty entry, and a learned preference for recent rounds.
    """

    presets: ClassVar[dict[str, Preset]] = {"amem": SCHEDULE}

    def build(self, size: int) -> None:
        self.attention = GuidedAttention(size)
        self.address = nn.Linear(size, size)
        self.recency = nn.Parameter(torch.tensor(0.1))
        self.mix = nn.Linear(2 * size, 1)
        self.join = nn.Linear(3 * size, size)

    def state(self, rounds: Rounds) -> Tensor:
        batch, question = rounds.batch, rounds.question
        text_row, image_row = batch.views
        # What a round attended to is linear in its attention, so the memory can hold that instead.
        seen = self.attention(*rounds.regions, rounds.texts.vectors.index_select(0, text_row), image_row).vectors
        nodes, mask = rounds.earlier_nodes()
        keys, _ = rounds.history()
        age = torch.arange(nodes.size(1), device=nodes.device)
        logits = (keys * self.address(question).unsqueeze(1)).sum(dim=2) / keys.size(2) ** 0.5 - self.recency * age
        # The empty entry has the logit 0, and adds nothing.
        weights = masked_softmax(F.pad(logits, (0, 1)), F.pad(mask, (0, 1), value=True))[:, :-1, None]
        key = (weights * keys).sum(dim=1)
        recalled = (weights * rows_of(seen, batch.node_view[nodes])).sum(dim=1)
        own = seen.index_select(0, batch.node_view[batch.graphs.ptr[1:] - 1])
        share = self.mix(torch.cat([question, key], dim=1)).sigmoid()
        return self.join(self.joined(question, key, share * recalled + (1 - share) * own)).tanh()
