"""A player's view as a graph: each line of the chat has an edge to each highlighted photo, which is unobserved."""

from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

import dialoggraph as dg
from examples.photobook.games import HIGHLIGHTED, View

WORDS = 24
CUES = 14


def similarities(views: Sequence[View], folder: Path, model: str) -> list[Tensor]:
    """Return for each view the cosines ``[lines, 6]`` of its lines and its photos, times 100."""
    lines = sorted({line for view in views for line in view.lines})
    photos = sorted({photo for view in views for photo in view.photos})
    table = 100 * dg.embed_texts(lines, model) @ dg.embed_photos([folder / photo for photo in photos], model).T
    row = {line: number for number, line in enumerate(lines)}
    column = {photo: number for number, photo in enumerate(photos)}
    return [table[[row[line] for line in view.lines]][:, [column[photo] for photo in view.photos]] for view in views]


def edge_cues(similarity: Tensor) -> Tensor:
    """Return ``[lines, 6, CUES]``: how well a line fits a photo, beside the other photos and the other lines."""
    relative = similarity - similarity.mean(dim=1, keepdim=True)
    # Some photos are near to whatever is said.
    centred = relative - relative.mean(dim=0)
    share = relative.softmax(dim=1)
    best, second = relative.topk(2).values.split(1, dim=1)
    lead = relative - torch.where(relative == best, second, best)
    margins = [centred, relative, lead, similarity / 2, best.expand_as(share)]
    margins += [relative - relative.amax(dim=0), similarity - similarity.amax(dim=0)]
    cues = torch.stack([share, *(margin / 3 for margin in margins), centred.softmax(1), centred.softmax(0)], dim=2)
    # A description often runs over several lines.
    around = F.pad(cues[..., :2], (0, 0, 0, 0, 1, 1))
    return torch.cat([cues, around[:-2], around[2:]], dim=2)


def graph_of(view: View, similarity: Tensor, tokenizer: dg.data.Tokenizer) -> Data:
    """Return the graph of a view, whose nodes are the highlighted photos and then the lines."""
    count = len(view.lines)
    tokens = [(tokenizer.encode(line) + [0] * WORDS)[:WORDS] for line in view.lines]
    return Data(
        tokens=torch.tensor(tokens),
        own=torch.tensor(view.own).long(),
        lines=count,
        observed=torch.arange(HIGHLIGHTED + count) >= HIGHLIGHTED,
        edge_index=torch.cartesian_prod(HIGHLIGHTED + torch.arange(count), torch.arange(HIGHLIGHTED)).T,
        edge_attr=edge_cues(similarity)[:, :HIGHLIGHTED].flatten(0, 1),
        num_nodes=HIGHLIGHTED + count,
    )
