"""What the questioners and the answerer share."""

from typing import Any

from torch import nn

from dialoggraph.models.settings import SMALL
from dialoggraph.nn.generation.projections import WordEmbedding

BOT: dict[str, Any] = {"dropout": 0.0, "clip_norm": 5.0, "epochs": 15}
SMALL_BOT = SMALL | {"epochs": 8, "batch_size": 16, "learning_rate": 1.5e-3, "word_rate": 40, "weight_decay": 0.01}


def encoder_embeddings(bot: nn.Module) -> list[nn.Embedding]:
    """The decoder's own embedding is not among them, since it learns well at the plain rate."""
    return [module.embedding for module in bot.modules() if isinstance(module, WordEmbedding)]
