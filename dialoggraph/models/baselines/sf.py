"""The similarity scoring and fusion network (Jain et al. 2018)."""

from typing import ClassVar

import torch.nn.functional as F
from torch import Tensor, nn

from dialoggraph.models.baselines.baseline import SCHEDULE, Baseline, Rounds, rows_of
from dialoggraph.models.registry import Preset, register
from dialoggraph.nn.attention import masked_mean

HISTORY_SLOTS = 9


@register("sf")
class SimilarityFusion(Baseline):
    """The question, the caption, the image and the last nine rounds are joined, and an MLP scores each candidate.

    The MLP reads the state, the candidate and their product.
    """

    tasks: ClassVar[tuple[str, ...]] = ("answer", "question")
    presets: ClassVar[dict[str, Preset]] = {"sf": SCHEDULE}

    def build(self, size: int) -> None:
        slot, hidden = -(-size // 4), -(-size // 2)
        self.slot = nn.Linear(size, slot)
        self.join = nn.Linear(3 * size + HISTORY_SLOTS * slot, size)
        self.of_state = nn.Linear(size, hidden)
        self.of_candidate = nn.Linear(size, hidden, bias=False)
        self.of_product = nn.Linear(size, hidden, bias=False)
        self.logit = nn.Linear(hidden, 1, bias=False)

    def state(self, rounds: Rounds) -> Tensor:
        batch = rounds.batch
        caption = rounds.texts.vectors.index_select(0, batch.text_row[batch.graphs.ptr[:-1]])
        image = masked_mean(*rounds.regions).index_select(0, batch.image_row)
        history, mask = rounds.history()
        is_pair = F.pad(mask[:, 1:], (0, 1))
        slots = (self.slot(history).relu() * is_pair.unsqueeze(2))[:, :HISTORY_SLOTS]
        slots = F.pad(slots, (0, 0, 0, HISTORY_SLOTS - slots.size(1)))
        return self.join(self.joined(rounds.question, caption, image, slots.flatten(1))).tanh()

    def match(self, state: Tensor, vectors: Tensor, rows: Tensor) -> Tensor:
        product = self.of_product(rows_of(vectors.to(state.dtype), rows) * state.unsqueeze(1))
        hidden = (product + rows_of(self.of_candidate(vectors), rows) + self.of_state(state).unsqueeze(1)).relu()
        # In full precision, or many scores would tie.
        return (hidden.to(vectors.dtype) * self.logit.weight).sum(dim=2)
