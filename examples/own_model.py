"""A whole model of your own, with its own settings and its own loss.

The command line takes it too: dialoggraph --plugin examples/own_model.py train --preset bag ...
"""

import sys

from torch import nn
from torch_geometric.utils import scatter

import dialoggraph as dg


class MarginObjective(dg.RankingObjective):
    """Adds a hinge: the truth should lead every other candidate by a margin."""

    def __init__(self, model, data, recipe):
        super().__init__(model, data, recipe)
        self.loss_weights["margin_loss"] = recipe.margin_weight

    def losses(self, batch, output, epoch):
        truth = output.scores.gather(1, batch.rounds.graphs.y.unsqueeze(1))
        hinge = (1 + output.scores - truth).relu().amax(dim=1) - 1
        return super().losses(batch, output, epoch) | {"margin_loss": (hinge * batch.round_scale).sum()}


@dg.register("bag")
class BagOfWords(dg.RankingModel):
    """Scores candidates against the question and the mean of the round's texts. It reads no image."""

    class Settings(dg.Settings):
        size: int = 32

    class Recipe(dg.RankingModel.Recipe):
        learning_rate: float = 0.02
        margin_weight: float = 0.1

    def __init__(self, settings, tokenizer, image_input=None):
        super().__init__(settings, tokenizer)
        self.words = nn.Embedding(len(tokenizer), settings.size, padding_idx=0)
        self.question = nn.Linear(settings.size, settings.size)
        self.history = nn.Linear(settings.size, settings.size)

    def forward(self, batch):
        tokens = batch.texts.tokens  # [T, L]: every distinct text of the batch, padded with 0
        texts = self.words(tokens).sum(dim=1) / (tokens > 0).sum(dim=1, keepdim=True)
        dialog = scatter(texts.index_select(0, batch.text_row), batch.graphs.batch, reduce="mean")
        state = self.question(texts.index_select(0, batch.query_row)) + self.history(dialog)
        return (state @ texts.T).gather(1, batch.candidate_row.clamp_min(0))

    def objective(self, data, recipe):
        return MarginObjective(self, data, recipe)


if __name__ == "__main__":
    out = sys.argv[1] if len(sys.argv) > 1 else "runs/bag"
    dialogs = [scene.dialog for scene in dg.data.make_scenes(200)]
    dg.check_model("bag")
    dg.train(dialogs[:160], out, preset="bag", size=24, margin_weight=0.2, epochs=4)
    result = dg.evaluate(out, dialogs[160:])
    print(result)
