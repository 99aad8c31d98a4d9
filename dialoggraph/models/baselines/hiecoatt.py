"""Hierarchical question-image co-attention (Lu et al. 2016)."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dialoggraph.data.text.tokenizer import PAD
from dialoggraph.models.baselines.baseline import SCHEDULE, Baseline, Rounds
from dialoggraph.models.registry import Preset, register
from dialoggraph.nn.attention import GuidedAttention, masked_mean

LEVELS = 3
LONGEST_PHRASE = 3


@register("hiecoatt")
class HierarchicalCoattention(Baseline):
    """Co-attention with the image for the question's words, its phrases and an LSTM over those. It reads no history.

    The three levels are as wide as the word embeddings.
    """

    presets: ClassVar[dict[str, Preset]] = {"hiecoatt": SCHEDULE}
    reads_history = False

    def build(self, size: int) -> None:
        width = self.settings.word_size
        self.narrow = nn.Linear(size, width)
        self.phrases = nn.ModuleList(nn.Linear(length * width, width) for length in range(1, LONGEST_PHRASE + 1))
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.over_regions = nn.ModuleList(GuidedAttention(width) for _ in range(LEVELS))
        self.over_words = nn.ModuleList(GuidedAttention(width) for _ in range(LEVELS))
        self.joins = nn.ModuleList(nn.Linear(width + size * bool(level), size) for level in range(LEVELS))

    def state(self, rounds: Rounds) -> Tensor:
        tokens = rounds.question_tokens
        mask = tokens != PAD
        regions = self.narrow(rounds.regions.vectors)
        own = torch.arange(len(tokens), device=tokens.device)
        below: list[Tensor] = []
        levels = zip(self._levels(tokens), self.over_regions, self.over_words, self.joins, strict=True)
        for items, over_regions, over_words, join in levels:
            image = over_regions(regions, rounds.regions.mask, masked_mean(items, mask), rounds.batch.image_row).vectors
            text = over_words(items, mask, image, own).vectors
            below = [join(self.joined(text + image, *below)).tanh()]
        return below[0]

    def _levels(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        words = self.text_encoder.word_dropout(self.text_encoder.embedding(tokens))
        # Convolutions over the n-grams that end at each word, so that padding is never read.
        shifted = [F.pad(words, (0, 0, back, 0))[:, : words.size(1)] for back in range(LONGEST_PHRASE)]
        grams = [phrase(torch.cat(shifted[:length], dim=2)) for length, phrase in enumerate(self.phrases, 1)]
        phrases = torch.stack(grams).amax(dim=0).tanh().to(words.dtype)
        # Autocast would give this LSTM fp16 on a GPU.
        with torch.autocast(words.device.type, enabled=False):
            return words, phrases, self.lstm(phrases)[0]
