"""One PyG graph for each round of a corpus."""

from typing import Literal

import numpy as np
import torch
from torch.utils.data import Dataset
from torch_geometric.data import Batch, Data

from dialoggraph.data.corpus import ABSENT, Corpus, Task
from dialoggraph.data.ragged import pointers, ranges
from dialoggraph.data.text.passages import Passages

CAPTION, HISTORY, QUERY = range(3)
Edges = Literal["query", "all"]
History = Literal["pairs", "joined"]


class RoundDataset(Dataset):
    """The rounds that have candidates, as graphs of the caption, the earlier QA pairs and last the query.

    A round's `Data` holds ids, never features:

    - ``edge_index`` ``[2, E]``: into the query from every other node or, with ``edges="all"``, between all.
    - ``observed`` ``[N]``: False for the query alone. ``node_type`` ``[N]``: CAPTION, HISTORY or QUERY.
    - ``text`` ``[N]``: `Passages` ids. The query's is the question, or in the question task the caption.
      With ``history="joined"`` a history node's text is all that was said up to it.
    - ``image`` ``[1]``: the dialog whose image it is. ``round`` ``[1]``: the round's row in the corpus.
    - ``candidates`` ``[1, K]``: text ids, padded with -1. ``y`` ``[1]``: the truth's position, or -1.
    """

    def __init__(
        self, corpus: Corpus, task: Task = "answer", edges: Edges = "query", history: History = "pairs"
    ) -> None:
        self.corpus, self.task, self.edges, self.history = corpus, task, edges, history
        self.rounds = corpus.ranked_rounds(task)
        self._width = int(corpus.candidates(task).options.lengths.max())

    def __len__(self) -> int:
        return len(self.rounds)

    def __getitem__(self, index: int) -> Data:
        return self.graphs(self.rounds[[index]], self._width).get_example(0)

    def graphs(self, rounds: np.ndarray, width: int = 0) -> Batch:
        """Any rounds of the corpus as one Batch: what ``Batch.from_data_list`` gives, made in one go."""
        corpus, candidates = self.corpus, self.corpus.candidates(self.task)
        per_graph = {
            "round": rounds,
            "candidates": candidates.options.take(rounds).padded(ABSENT, width).astype(np.int64),
            "y": candidates.target[rounds].astype(np.int64),
        }
        query = corpus.question[rounds] if self.task == "answer" else None
        dialog, pairs = corpus.dialog_of[rounds], corpus.position[rounds]
        return _graphs(corpus, dialog, pairs, query, self.edges, self.history, per_graph)


def guess_graphs(corpus: Corpus, dialogs: np.ndarray, pairs: np.ndarray, edges: Edges = "query") -> Batch:
    """Graphs of the dialogs' captions and their first ``pairs`` rounds, in which the query is the image.

    They are as a `RoundDataset`'s for next questions, without ``round``, ``y`` or any candidate.
    """
    return _graphs(corpus, dialogs, pairs, None, edges, "pairs", {"candidates": np.zeros((len(dialogs), 0), np.int64)})


def _graphs(
    corpus: Corpus,
    dialog: np.ndarray,
    pairs: np.ndarray,
    query: np.ndarray | None,
    edges: Edges,
    history: History,
    per_graph: dict[str, np.ndarray],
) -> Batch:
    """Graphs of each ``dialog``'s caption, its first ``pairs`` and a ``query`` text, by default the caption."""
    passages, sizes = Passages(corpus), pairs + 2
    ptr = pointers(sizes)
    captions, queries = ptr[:-1], ptr[1:] - 1
    graph = np.repeat(np.arange(len(dialog)), sizes)

    node_type = np.full(ptr[-1], HISTORY)
    node_type[captions], node_type[queries] = CAPTION, QUERY
    earlier_round = ranges(corpus.round_ptr[dialog] - 1, sizes)
    text = passages.pair(earlier_round) if history == "pairs" else passages.history(earlier_round)
    text[captions] = passages.caption(dialog)
    text[queries] = text[captions] if query is None else query

    receivers = queries if edges == "query" else np.arange(ptr[-1])
    heard = sizes[graph[receivers]]
    edge_index = np.stack([ranges(ptr[graph[receivers]], heard), np.repeat(receivers, heard)])
    edge_index = np.ascontiguousarray(edge_index[:, edge_index[0] != edge_index[1]])
    per_node = {"observed": node_type != QUERY, "node_type": node_type, "text": text}
    return _batch(ptr, graph, edge_index, per_node, {"image": dialog, **per_graph})


def _batch(
    ptr: np.ndarray,
    graph: np.ndarray,
    edge_index: np.ndarray,
    per_node: dict[str, np.ndarray],
    per_graph: dict[str, np.ndarray],
) -> Batch:
    count = len(ptr) - 1
    columns = {"edge_index": edge_index, **per_node, **per_graph, "batch": graph, "ptr": ptr}
    batch = Batch(num_nodes=int(ptr[-1]), **{key: torch.as_tensor(value) for key, value in columns.items()})
    # PyG's bookkeeping for taking a batch apart again.
    slices = {"edge_index": pointers(np.bincount(graph[edge_index[1]], minlength=count))}
    slices |= dict.fromkeys(per_node, ptr) | dict.fromkeys(per_graph, np.arange(count + 1))
    batch._slice_dict = {key: torch.as_tensor(value) for key, value in slices.items()}
    batch._inc_dict = dict.fromkeys(slices, torch.zeros(count, dtype=torch.long)) | {"edge_index": batch.ptr[:-1]}
    batch._num_graphs, batch._num_nodes = count, np.diff(ptr).tolist()
    return batch
