"""A task of your own on our trainer: a failed sensor's reading is inferred from those of its neighbours."""

import sys

import numpy as np
import torch
from torch_geometric.data import Batch, Data

import dialoggraph as dg


def make_graph():
    """Three of the four neighbours agree with the unobserved node 0, and the other reads only noise."""
    truth = torch.rand(4) - 0.5
    x = torch.stack([0 * truth, truth, truth, truth, torch.rand(4) - 0.5])
    edge_index = torch.tensor([[1, 2, 3, 4], [0, 0, 0, 0]])
    return Data(x=x, edge_index=edge_index, observed=torch.arange(5) > 0, y=truth[None])


class Sensors(dg.Objective):
    def __init__(self, graphs):
        super().__init__()
        self.graphs = graphs
        self.examples = np.arange(len(graphs))
        self.conv = dg.nn.EMConv(4)

    def make_batch(self, share):
        return Batch.from_data_list([self.graphs[number] for number in share.examples]), len(share.whole)

    def forward(self, batch, epoch):
        graphs, step_size = batch
        inferred = self.conv(graphs.x, graphs.edge_index, graphs.observed)[~graphs.observed]
        return {"loss": (inferred - graphs.y).square().sum() / step_size}


if __name__ == "__main__":
    torch.manual_seed(0)
    task = Sensors([make_graph() for _ in range(256)])
    out = sys.argv[1] if len(sys.argv) > 1 else "runs/sensors"
    history = dg.fit(task, out, dg.Recipe(epochs=10, learning_rate=0.02), resume=True)
    print(history[["epoch", "loss"]])
