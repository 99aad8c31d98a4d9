"""A link of your own, trained and loaded like a built-in one.

The command line takes it too: dialoggraph --plugin examples/own_link.py train --link cosine ...
"""

import sys

import torch
import torch.nn.functional as F
from torch import nn

import dialoggraph as dg


@dg.register("cosine")
class Cosine(dg.nn.Link):
    """Weighs an edge by the cosine between learned keys of its two ends."""

    def __init__(self, channels):
        super().__init__()
        self.key = nn.Linear(channels, channels)
        self.sharpness = nn.Parameter(torch.tensor(5.0))

    def embed(self, x):
        return F.normalize(self.key(x))

    def forward(self, key_i, key_j, edge_attr):
        return self.sharpness * (key_i * key_j).sum(dim=-1)


if __name__ == "__main__":
    out = sys.argv[1] if len(sys.argv) > 1 else "runs/cosine"
    dialogs = [scene.dialog for scene in dg.data.make_scenes(200)]
    dg.check_model("plus", link="cosine")
    dg.train(dialogs[:160], out, link="cosine", small=True, word_size=16, hidden_size=32, epochs=4)
    result = dg.evaluate(out, dialogs[160:])
    print(result)
