"""The model, and the objective that trains it."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence
from torch_geometric.data import Batch, Data

import dialoggraph as dg
from examples.photobook.graphs import CUES


class Listener(nn.Module):
    """Says of each highlighted photo whether it is common. The photos reach it only through the edges' cues.

    Args:
        vocabulary: The number of word ids.
        equal_edges: Whether all edges weigh the same, which leaves the text alone.
        size: The size of a node's state.
    """

    def __init__(self, vocabulary: int, equal_edges: bool, size: int = 64) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, size // 2, padding_idx=0)
        self.phrases = nn.Conv1d(size // 2, size, 3, padding=1)
        self.speaker = nn.Embedding(2, size)
        self.context = nn.GRU(size, size // 2, num_layers=2, bidirectional=True, batch_first=True)
        self.dropout = nn.Dropout(0.15)
        self.conv = dg.nn.EMConv(size, link=dg.nn.ConstantLink() if equal_edges else dg.nn.CuedLink(size, CUES))
        self.readout = nn.Sequential(nn.Linear(size, size), nn.GELU(), nn.Linear(size, 1))

    def forward(self, graphs: Batch) -> tuple[Tensor, Tensor]:
        """Return a logit for each highlighted photo, and the edges' weights ``[EM steps, edges]``."""
        phrases = self.phrases(self.words(graphs.tokens).mT).relu() * (graphs.tokens > 0).unsqueeze(1)
        lines = self.dropout(phrases.amax(dim=2)) + self.speaker(graphs.own)
        # Each line hears its neighbours, so that a description knows the reply to it.
        chats = pack_sequence(lines.split(graphs.lines.tolist()), enforce_sorted=False)
        states, lengths = pad_packed_sequence(self.context(chats)[0], batch_first=True)
        real = (torch.arange(states.size(1)) < lengths.unsqueeze(1)).to(states.device)
        x = states.new_zeros(graphs.num_nodes, states.size(2))
        x = x.masked_scatter(graphs.observed.unsqueeze(1), states.masked_select(real.unsqueeze(2)))
        cues = graphs.edge_attr if self.conv.link.cue_size else None
        x, alpha = self.conv.infer(x, graphs.edge_index, graphs.observed, cues)
        return self.readout(x).squeeze(1).masked_select(~graphs.observed), alpha

    @torch.no_grad()
    def predict(self, graphs: Sequence[Data]) -> tuple[Tensor, Tensor]:
        """As `forward`, for any number of graphs and on the CPU, with each edge's mean weight."""
        device = self.words.weight.device
        batches = (Batch.from_data_list(graphs[start : start + 256]) for start in range(0, len(graphs), 256))
        logits, alphas = zip(*(self.eval()(batch.to(device)) for batch in batches), strict=True)
        return torch.cat(logits).cpu(), torch.cat(alphas, dim=1).mean(dim=0).cpu()


class Listening(dg.Objective):
    """Binary cross-entropy on the highlighted photos.

    Args:
        listener: The model.
        graphs: The training graphs.
        common: ``[graphs, 3]``, whether each highlighted photo is common.
    """

    def __init__(self, listener: Listener, graphs: Sequence[Data], common: np.ndarray) -> None:
        super().__init__()
        self.listener = listener
        self.graphs = graphs
        self.common = torch.from_numpy(common).float()
        self.examples = np.arange(len(graphs))
        self.fingerprint = sha256(common.tobytes()).hexdigest()

    def make_batch(self, share: Any) -> tuple[Batch, Tensor, int]:
        graphs = Batch.from_data_list([self.graphs[number] for number in share.examples])
        return graphs, self.common[share.examples].flatten(), len(share.whole)

    def forward(self, batch: tuple[Batch, Tensor, int], epoch: int) -> dict[str, Tensor]:
        graphs, common, step_size = batch
        losses = F.binary_cross_entropy_with_logits(self.listener(graphs)[0], common, reduction="sum")
        return {"loss": losses / step_size}
