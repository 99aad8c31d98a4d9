"""Evidence from shared words, which a sentence vector blurs: cues for edges, and a score for candidates."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from dialoggraph.data.rounds import CAPTION, QUERY
from dialoggraph.data.text.tokenizer import PAD, UNKNOWN
from dialoggraph.nn.kernels.layers import Linear
from dialoggraph.nn.reasoners import Inferred
from dialoggraph.nn.text.text_encoder import in_vocabulary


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
        # Sorted, these keys run through each graph's words, and for each word through the nodes that say it.
        size, real = graph.most_nodes, graph.words != PAD
        word_keys = (graph.batch.unsqueeze(1) * len(embeddings) + graph.words) * size
        ordered, order = (word_keys + place.unsqueeze(1)).flatten().sort()
        same_word = ordered[1:] // size == ordered[:-1] // size

        def by_node(values: Tensor) -> Tensor:
            return torch.empty_like(values).scatter_(0, order, values).view_as(real)

        opens_word = F.pad(~same_word, (1, 0), value=True)
        first_place = by_node((ordered * opens_word).cummax(dim=0).values % size)
        next_place = by_node(F.pad((ordered[1:] % size).masked_fill(~same_word, size), (0, 1), value=size))
        said_again = next_place <= (graph.ptr.diff() - 2)[graph.batch].unsqueeze(1)
        j, i = place[source].unsqueeze(1), place[target].unsqueeze(1)
        wanted = word_keys[source] + i
        in_target = ordered[torch.searchsorted(ordered, wanted).clamp_max(len(ordered) - 1)] == wanted
        in_caption, is_first = (first_place[source] == 0) & (j > 0), first_place[source] == j
        kinds = [kind & real[source] for kind in (in_target, in_caption, is_first, said_again[source])]
        weights = F.embedding(graph.words[source], self.weigh(embeddings).float().sigmoid(), PAD)
        sums = torch.stack(kinds, dim=1).to(weights.dtype) @ weights
        places = F.one_hot(torch.cat([j, (i - j).abs()], dim=1).clamp_max(self.PLACES - 1), self.PLACES)
        return torch.cat([places.flatten(1), sums.flatten(1)], dim=1).to(graph.x.dtype)


class OverlapScore(nn.Module):
    r"""``[T, B]``: how far each of T texts repeats each round's question, caption and weighted history.

    .. math:: \sum_{w \in \text{text}} \sum_s g_s(\text{state}) \, u_s(w) \, [w \in s]

    over the three sources s. A word counts in the history with the weights of the nodes that say it.
    """

    def __init__(self, word_size: int, channels: int) -> None:
        super().__init__()
        self.weigh = nn.Linear(word_size, 3)
        self.gate = Linear(channels, 3)
        nn.init.ones_(self.gate.bias)

    def forward(self, graph: Data, inferred: Inferred, embeddings: Tensor, words: Tensor) -> Tensor:
        source, target = graph.edge_index
        rounds, vocabulary = len(inferred.state), len(embeddings)
        into_query = inferred.alpha.sum(dim=0) / max(len(inferred.alpha), 1) * ~graph.observed[target]
        weight = into_query.new_zeros(graph.num_nodes).index_add(0, source, into_query)
        share = torch.stack([graph.node_type == QUERY, graph.node_type == CAPTION, weight], dim=1)
        share = share * self.gate(inferred.state).index_select(0, graph.batch)
        worth = (F.embedding(graph.words, self.weigh(embeddings), PAD) * share.unsqueeze(1)).sum(dim=2)
        slots = graph.words * rounds + graph.batch.unsqueeze(1)
        table = worth.new_zeros(vocabulary * rounds).index_add_(0, slots.flatten(), worth.flatten())
        return F.embedding_bag(words, table.view(vocabulary, rounds), mode="sum", padding_idx=PAD)
