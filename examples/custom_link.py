"""A link function of your own: edges weighed by the distance between learned keys, less a cost for their length."""

import torch
from torch import nn

from dialoggraph.nn import EMConv, Link


class Nearby(Link):
    def __init__(self, channels):
        super().__init__()
        self.key = nn.Linear(channels, 4)
        self.cost = nn.Parameter(torch.tensor(0.0))

    def embed(self, x):
        """Runs once for each node."""
        return self.key(x)

    def forward(self, key_i, key_j, edge_attr):
        """A logit for each edge from j into i. The layer takes the softmax over the edges into a node."""
        return -(key_i - key_j).square().mean(dim=-1) - self.cost * edge_attr


# Node 0 is unobserved. It is a copy of the neighbour at the end of its shortest edge, which the link has to find out.
edge_index = torch.tensor([[1, 2, 3, 4], [0, 0, 0, 0]])
observed = torch.tensor([False, True, True, True, True])

torch.manual_seed(0)
conv = EMConv(8, em_steps=2, link=Nearby(8))
optimizer = torch.optim.Adam(conv.parameters(), lr=0.03)
for _ in range(300):
    x, length = (torch.rand(5, 8) - 0.5) * observed[:, None], torch.randperm(4).float()
    error = (conv(x, edge_index, observed, length)[0] - x[1 + length.argmin()]).square().mean()
    optimizer.zero_grad()
    error.backward()
    optimizer.step()

_, alpha = conv.infer(x, edge_index, observed, length)
for edge_length, weight in sorted(zip(length.tolist(), alpha[-1].tolist(), strict=True)):
    print(f"length {edge_length:.0f}: weight {weight:.2f}")
