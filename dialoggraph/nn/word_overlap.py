"""Evidence from shared words, which a sentence vector blurs: cues for edges, and a score for candidates."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from dialoggraph.data.tokenizer import PAD, UNKNOWN
from dialoggraph.nn.reasoners import Inferred, query_nodes
from dialoggraph.nn.text_encoder import in_vocabulary


def word_sets(tokens: Tensor, vocabulary: int) -> Tensor:
    """``[T, L]`` tokens, with repeats and unknown words turned into padding."""
    ordered = in_vocabulary(tokens, vocabulary).sort(dim=1).values
    repeated = F.pad(ordered[:, 1:] == ordered[:, :-1], (1, 0))
    return ordered.masked_fill(repeated | (ordered == UNKNOWN), PAD)


class EdgeCues(nn.Module):
    """``[E, size]`` cues for each edge j -> i of a round.

    They are j's position, its distance from i, and sums of a learned weight over those of j's words that
    i has too, that the caption has, that j is first to say, and that a later QA pair says again.
    """

    PLACES, KINDS, WEIGHTS = 11, 4, 4
    size = 2 * PLACES + KINDS * WEIGHTS

    def __init__(self, word_size: int) -> None:
        super().__init__()
        self.weigh = nn.Linear(word_size, self.WEIGHTS)

    def forward(self, graph: Data, embeddings: Tensor) -> Tensor:
        source, target = graph.edge_index
        place = torch.arange(graph.num_nodes, device=source.device) - graph.ptr[graph.batch]
        # One row for each word of each graph, with a column for each node that might say it.
        _, row = (graph.batch.unsqueeze(1) * len(embeddings) + graph.words).unique(return_inverse=True)
        says = graph.observed.new_zeros(int(row.max()) + 1, int(place.max()) + 1)
        says[row, place.unsqueeze(1)] = graph.words != PAD
        said_so_far = says.cumsum(dim=1)

        row, j, i = row[source], place[source].unsqueeze(1), place[target].unsqueeze(1)
        last_pair = (graph.ptr.diff() - 2)[graph.batch[source]].unsqueeze(1)
        so_far = said_so_far[row, j]
        kinds = [says[row, i], says[row, 0] & (j > 0), so_far == 1, said_so_far[row, last_pair] > so_far]
        weights = F.embedding(graph.words[source], self.weigh(embeddings).float().sigmoid())
        sums = torch.stack(kinds, dim=1).to(weights.dtype) @ weights
        places = F.one_hot(torch.cat([j, (i - j).abs()], dim=1).clamp_max(self.PLACES - 1), self.PLACES)
        return torch.cat([places.flatten(1), sums.flatten(1)], dim=1).to(graph.x.dtype)


class OverlapScore(nn.Module):
    r"""``[B, T]``: how far each of T texts repeats each round's question, caption and weighted history.

    .. math:: \sum_{w \in \text{text}} \sum_s g_s(\text{state}) \, u_s(w) \, [w \in s]

    over the three sources s. A word counts in the history with the weights of the nodes that say it.
    """

    def __init__(self, word_size: int, channels: int) -> None:
        super().__init__()
        self.weigh = nn.Linear(word_size, 3)
        self.gate = nn.Linear(channels, 3)
        nn.init.ones_(self.gate.bias)

    def forward(self, graph: Data, inferred: Inferred, embeddings: Tensor, words: Tensor) -> Tensor:
        source, target = graph.edge_index
        rounds, vocabulary = len(inferred.state), len(embeddings)
        into_query = inferred.alpha.sum(dim=0) / max(len(inferred.alpha), 1) * ~graph.observed[target]
        share = into_query.new_zeros(graph.num_nodes, 3)
        share[query_nodes(graph), 0] = share[graph.ptr[:-1], 1] = 1
        share[:, 2] = into_query.new_zeros(graph.num_nodes).index_add(0, source, into_query)
        share = share * self.gate(inferred.state).index_select(0, graph.batch)
        worth = (F.embedding(graph.words, self.weigh(embeddings)) * share.unsqueeze(1)).sum(dim=2)
        slots = graph.words * rounds + graph.batch.unsqueeze(1)
        table = worth.new_zeros(vocabulary * rounds).index_add(0, slots.flatten(), worth.flatten())
        return F.embedding_bag(words, table.view(vocabulary, rounds), mode="sum", padding_idx=PAD).T
