"""Sequential co-attention (Wu et al. 2018), without the adversarial stage, which trains a generator."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from dialoggraph.models.baselines.baseline import SCHEDULE, Baseline, Rounds
from dialoggraph.models.registry import Preset, register
from dialoggraph.nn.attention import GuidedAttention

ORDER = ("image", "history", "question", "image")


@register("sca")
class SequentialCoattention(Baseline):
    """Attention over the image, the history, the question and the image again, each guided by the other two."""

    presets: ClassVar[dict[str, Preset]] = {"sca": SCHEDULE}

    def build(self, size: int) -> None:
        self.guides = nn.ModuleList(nn.Linear(2 * size, size) for _ in ORDER)
        self.attentions = nn.ModuleList(GuidedAttention(size) for _ in ORDER)
        self.join = nn.Linear(3 * size, size)

    def state(self, rounds: Rounds) -> Tensor:
        question = rounds.question
        own = torch.arange(len(question), device=question.device)
        sets = {
            "image": (*rounds.regions, rounds.batch.image_row),
            "history": (*rounds.history(), own),
            "question": (*rounds.question_words(), own),
        }
        summaries = dict.fromkeys(sets, torch.zeros_like(question)) | {"question": question}
        for name, guide, attention in zip(ORDER, self.guides, self.attentions, strict=True):
            others = torch.cat([summary for other, summary in summaries.items() if other != name], dim=1)
            items, mask, which = sets[name]
            summaries[name] = attention(items, mask, guide(others), which).vectors
        return self.join(self.joined(*summaries.values())).tanh()
