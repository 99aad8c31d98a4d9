"""EMConv on a graph that is not a dialog: filling in the sensors that failed in a network.

Each sensor reads one of three hidden sources, and reports which. Its neighbours are a random mix, so a mean
over them is of little use. The layer learns to listen to those that share the failed sensor's source.
"""

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import erdos_renyi_graph

from dialoggraph.nn import ConstantLink, EMConv

SOURCES, SENSORS = 3, 30


def sensor_network():
    source = torch.randint(SOURCES, (SENSORS,))
    reading = torch.randn(SOURCES, 1)[source]
    observed = torch.rand(SENSORS) > 0.3
    x = torch.cat([F.one_hot(source, SOURCES), reading * observed[:, None], observed[:, None]], dim=1)
    return Data(x=x, edge_index=erdos_renyi_graph(SENSORS, 0.5), observed=observed, y=reading)


class Imputer(nn.Module):
    def __init__(self, link=None):
        super().__init__()
        self.embed, self.conv, self.read = (
            nn.Linear(SOURCES + 2, 16),
            EMConv(16, em_steps=2, link=link),
            nn.Linear(16, 1),
        )

    def error(self, graph):
        x = self.conv(self.embed(graph.x), graph.edge_index, graph.observed)
        return F.mse_loss(self.read(x)[~graph.observed], graph.y[~graph.observed])


torch.manual_seed(0)
train = DataLoader([sensor_network() for _ in range(400)], batch_size=8, shuffle=True)
(held_out,) = DataLoader([sensor_network() for _ in range(100)], batch_size=100)
errors = {}
for name, model in {"learned": Imputer(), "constant": Imputer(ConstantLink())}.items():
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(6):
        for batch in train:
            optimizer.zero_grad()
            model.error(batch).backward()
            optimizer.step()
    errors[name] = model.error(held_out).item()
    print(f"{name} edges: squared error {errors[name]:.3f} on the failed sensors")
