"""The history-conditioned image attentive encoder (Lu et al. 2017)."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dialoggraph.data.text.tokenizer import PAD
from dialoggraph.models.baselines.baseline import SCHEDULE, Baseline, Rounds
from dialoggraph.models.registry import Preset, register
from dialoggraph.nn.attention import GuidedAttention, masked_softmax
from dialoggraph.nn.text.text_encoder import EncodedTexts


@register("hciae")
class HistoryConditioned(Baseline):
    """The question attends over the history, and both over the regions. Candidates are pooled by self-attention."""

    presets: ClassVar[dict[str, Preset]] = {"hciae": SCHEDULE}

    def build(self, size: int) -> None:
        self.over_history = GuidedAttention(size)
        self.guide = nn.Linear(2 * size, size)
        self.over_regions = GuidedAttention(size)
        self.join = nn.Linear(3 * size, size)
        self.word_logit = nn.Linear(size, 1, bias=False)

    def state(self, rounds: Rounds) -> Tensor:
        question = rounds.question
        own = torch.arange(len(question), device=question.device)
        history = self.over_history(*rounds.history(), question, own).vectors
        guide = self.guide(torch.cat([question, history], dim=1))
        image = self.over_regions(*rounds.regions, guide, rounds.batch.image_row).vectors
        return self.join(self.joined(question, history, image)).tanh()

    def candidate_vectors(self, texts: EncodedTexts) -> Tensor:
        table = texts.table
        states = texts.states.to(texts.vectors.dtype)
        logits = self.word_logit(states).to(states.dtype).squeeze(1).gather(0, table.path.flatten())
        weights = masked_softmax(logits.view_as(table.path), table.tokens != PAD)
        return F.embedding_bag(table.path, states, mode="sum", per_sample_weights=weights)
