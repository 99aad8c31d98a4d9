"""One PyG graph for each round of a corpus."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, Dataset
from torch_geometric.data.storage import GlobalStorage

from dialoggraph.data.corpus import ABSENT, Corpus, Task
from dialoggraph.data.ragged import Ragged, pointers, ranges
from dialoggraph.data.text.passages import Passages

CAPTION, HISTORY, QUERY = range(3)
Edges = Literal["query", "all"]
History = Literal["pairs", "joined"]
_NODE_FIELDS = {"observed", "node_type", "text"}
_GRAPH_FIELDS = {"image", "round", "candidates", "candidate_text", "candidate_count", "y"}


class _RoundStorage(GlobalStorage):
    """PyG's transforms guess by its length what a field belongs to, and a first round has one edge and one ``y``."""

    def is_node_attr(self, key: str) -> bool:
        return key in _NODE_FIELDS or (key not in _GRAPH_FIELDS and super().is_node_attr(key))

    def is_edge_attr(self, key: str) -> bool:
        return key not in _NODE_FIELDS | _GRAPH_FIELDS and super().is_edge_attr(key)


class RoundData(Data):
    """A round as a graph of N nodes: the caption, the earlier QA pairs and last the query. It holds only ids.

    Attributes:
        edge_index: The edges, ``[2, E]``.
        observed: Whether a node is observed, which all but the query are, ``[N]``.
        node_type: Each node's kind, which is CAPTION, HISTORY or QUERY, ``[N]``.
        text: Each node's `Passages` id, ``[N]``. The query's is the question, or in the question task the caption.
        image: The dialog whose image the round is about, ``[1]``.
        round: The round's row in the corpus, ``[1]``.
        candidate_text: The candidates' text ids, ``[K]``. They are not padded, so any rounds can share a batch.
        candidate_count: Their number K, ``[1]``.
        y: The truth's position among the candidates, or -1, ``[1]``.
    """

    def __init__(self, **fields: Any) -> None:
        super().__init__()
        self.__dict__["_store"] = _RoundStorage(fields, _parent=self)

    @property
    def candidates(self) -> Tensor:
        """The candidates' text ids ``[B, K]``, padded with -1 to the longest list of this batch."""
        if "candidates" in self._store:
            return self._store["candidates"]
        lists = self.candidate_text.split(self.candidate_count.tolist())
        return torch.nn.utils.rnn.pad_sequence(list(lists), batch_first=True, padding_value=ABSENT)


class RoundDataset(Dataset):
    """The rounds that have candidates, as a PyG dataset of `RoundData`. It can be sliced and shuffled.

    Args:
        corpus: The dialogs.
        task: Whether the candidates are answers or next questions.
        edges: "query" joins every other node to the query, and "all" joins all nodes both ways.
        history: With "pairs" a history node's text is its QA pair, and with "joined" all that was said up to it.
        transform: A function that changes each round when it is taken from the dataset.
    """

    def __init__(
        self,
        corpus: Corpus,
        task: Task = "answer",
        edges: Edges = "query",
        history: History = "pairs",
        transform: Callable[[Any], Any] | None = None,
    ) -> None:
        super().__init__(transform=transform)
        self.corpus = corpus
        self.task = task
        self.edges = edges
        self.history = history
        self._all_rounds = corpus.ranked_rounds(task)

    @property
    def rounds(self) -> np.ndarray:
        """The row in the corpus of each round of this dataset, in its order."""
        return self._all_rounds if self._indices is None else self._all_rounds[list(self._indices)]

    def len(self) -> int:
        """Return the number of rounds before any slicing. PyG calls this."""
        return len(self._all_rounds)

    def get(self, idx: int) -> RoundData:
        """Return the round at the place ``idx`` before any slicing. PyG calls this."""
        return self.graphs(self._all_rounds[[idx]]).get_example(0)

    def graphs(self, rounds: np.ndarray) -> Batch:
        """Return the corpus's rows ``rounds`` ``[B]`` as one batch, without the transform.

        This is what ``Batch.from_data_list`` gives, made many times as fast.
        """
        corpus = self.corpus
        candidates = corpus.candidates(self.task)
        query = corpus.question[rounds] if self.task == "answer" else None
        per_graph = {"round": rounds, "y": candidates.target[rounds].astype(np.int64)}
        options = candidates.options.take(rounds)
        dialog = corpus.dialog_of[rounds]
        return _graphs(corpus, dialog, corpus.position[rounds], query, self.edges, self.history, per_graph, options)


def guess_graphs(corpus: Corpus, dialogs: np.ndarray, pairs: np.ndarray, edges: Edges = "query") -> Batch:
    """Return a batch of `RoundData` in which the query is the image, without ``round``, ``y`` or any candidate.

    Args:
        corpus: The dialogs.
        dialogs: Each graph's dialog, ``[B]``.
        pairs: How many of the dialog's first rounds each graph has beside the caption, ``[B]``.
        edges: The same as for `RoundDataset`.
    """
    no_options = Ragged(np.zeros(0, np.int64), np.zeros(len(dialogs) + 1, np.int64))
    return _graphs(corpus, dialogs, pairs, None, edges, "pairs", {}, no_options)


def _graphs(
    corpus: Corpus,
    dialog: np.ndarray,
    pairs: np.ndarray,
    query: np.ndarray | None,
    edges: Edges,
    history: History,
    per_graph: dict[str, np.ndarray],
    options: Ragged,
) -> Batch:
    """Graphs of each ``dialog``'s caption, its first ``pairs`` and a ``query`` text, by default the caption."""
    passages = Passages(corpus)
    sizes = pairs + 2
    ptr = pointers(sizes)
    captions, queries = ptr[:-1], ptr[1:] - 1
    graph = np.repeat(np.arange(len(dialog)), sizes)

    node_type = np.full(ptr[-1], HISTORY)
    node_type[captions], node_type[queries] = CAPTION, QUERY
    earlier_round = ranges(corpus.round_ptr[dialog] - 1, sizes)
    text = passages.pair(earlier_round) if history == "pairs" else passages.history(earlier_round)
    text[captions] = passages.caption(dialog)
    text[queries] = text[captions] if query is None else query

    targets = queries if edges == "query" else np.arange(ptr[-1])
    degree = sizes[graph[targets]]
    edge_index = np.stack([ranges(ptr[graph[targets]], degree), np.repeat(targets, degree)])
    edge_index = np.ascontiguousarray(edge_index[:, edge_index[0] != edge_index[1]])
    per_node = {"observed": node_type != QUERY, "node_type": node_type, "text": text}
    per_graph = {"image": dialog, "candidate_count": options.lengths, **per_graph}
    return _batch(ptr, graph, edge_index, per_node, per_graph, options)


def _batch(
    ptr: np.ndarray,
    graph: np.ndarray,
    edge_index: np.ndarray,
    per_node: dict[str, np.ndarray],
    per_graph: dict[str, np.ndarray],
    options: Ragged,
) -> Batch:
    count = len(ptr) - 1
    columns = {"edge_index": edge_index, **per_node, **per_graph, "batch": graph, "ptr": ptr}
    options = Ragged(options.values.astype(np.int64), options.ptr)
    columns |= {"candidate_text": options.values, "candidates": options.padded(ABSENT)}
    tensors = {key: torch.as_tensor(value) for key, value in columns.items()}
    batch = Batch(_base_cls=RoundData, num_nodes=int(ptr[-1]), **tensors)
    # PyG's bookkeeping for taking a batch apart again.
    slices = {"edge_index": pointers(np.bincount(graph[edge_index[1]], minlength=count)), "candidate_text": options.ptr}
    slices |= dict.fromkeys(per_node, ptr) | dict.fromkeys(per_graph, np.arange(count + 1))
    batch._slice_dict = {key: torch.as_tensor(value) for key, value in slices.items()}
    batch._inc_dict = dict.fromkeys(slices, torch.zeros(count, dtype=torch.long)) | {"edge_index": batch.ptr[:-1]}
    batch._num_graphs = count
    batch._num_nodes = np.diff(ptr).tolist()
    return batch
