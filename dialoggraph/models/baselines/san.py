"""Stacked attention networks (Yang et al. 2016)."""

from typing import ClassVar

from torch import Tensor, nn

from dialoggraph.models.baselines.baseline import SCHEDULE, Baseline, Rounds
from dialoggraph.models.registry import Preset, register
from dialoggraph.nn.attention import GuidedAttention

HOPS = 2


@register("san")
class StackedAttention(Baseline):
    """Twice, the question attends over the regions and adds what it finds to itself. It reads no history."""

    presets: ClassVar[dict[str, Preset]] = {"san": SCHEDULE}
    reads_history = False

    def build(self, size: int) -> None:
        self.hops = nn.ModuleList(GuidedAttention(size) for _ in range(HOPS))
        self.project = nn.Linear(size, size)

    def state(self, rounds: Rounds) -> Tensor:
        state = rounds.question
        for hop in self.hops:
            state = state + hop(*rounds.regions, state, rounds.batch.image_row).vectors
        return self.project(self.dropout(state)).tanh()
