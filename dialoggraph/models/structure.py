"""What a model inferred about a dialog: its nodes, and edge weights for each EM step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from dialoggraph.data.dialog import Dialog

if TYPE_CHECKING:
    import networkx as nx

    from dialoggraph.viz.figure import PaperFigure


@dataclass(frozen=True)
class Node:
    """A node's short ``label`` ("C", "QA2", "Q3") and its text. Only a QA pair has an ``answer``."""

    label: str
    text: str
    answer: str | None = None


@dataclass(frozen=True, eq=False)
class Structure:
    """Edge weights between the nodes of a dialog, in one of two views.

    In the view of one round, the nodes are the caption, the earlier QA pairs and last the query, with a
    weight between every two of them. Only the edges into the query affect the answer.
    In the view of a whole dialog, node t is round t, and row t holds that round's edges into its query.

    Attributes:
        nodes: N nodes, the caption first.
        weights: ``[EM steps, N, N]``; ``weights[s, i, j]`` is the edge from j into i. A row sums to 1, or
            to 0 for a node that no edge enters.
        query: the unobserved node in the view of one round; ``None`` in the view of a whole dialog.
        prediction: the best candidate for the query, where there is one.
    """

    nodes: Sequence[Node]
    weights: np.ndarray
    query: int | None
    prediction: str | None = None

    @classmethod
    def of_round(cls, dialog: Dialog, question: str | None, weights: np.ndarray, prediction: str) -> Structure:
        query = Node(f"Q{len(dialog.history) + 1}", "(the next question)" if question is None else question)
        return cls.around(query, dialog, weights, prediction)

    @classmethod
    def around(cls, query: Node, dialog: Dialog, weights: np.ndarray, prediction: str) -> Structure:
        """``weights`` is ``[edges, EM steps]`` for all pairs, by target and then source."""
        count = len(dialog.history) + 2
        matrices = np.zeros((weights.shape[1], count, count), weights.dtype)
        matrices[:, ~np.eye(count, dtype=bool)] = weights.T
        return cls([*observed_nodes(dialog), query], matrices, count - 1, prediction)

    @classmethod
    def of_dialog(cls, dialog: Dialog, question: str | None, weights: Sequence[np.ndarray]) -> Structure:
        """``weights`` holds each round's ``[edges into its query, EM steps]``. ``question`` is an unanswered last."""
        nodes = observed_nodes(dialog)
        if question is not None:
            nodes.append(Node(f"Q{len(nodes)}", question))
        matrices = np.zeros((weights[0].shape[1], len(nodes), len(nodes)), weights[0].dtype)
        for incoming in weights:
            matrices[:, len(incoming), : len(incoming)] = incoming.T
        return cls(nodes, matrices, None)

    def matrix(self, step: int | None = None) -> np.ndarray:
        """``[N, N]`` weights at one EM step (from 0), or their mean over the steps."""
        return self.weights.mean(axis=0) if step is None else self.weights[step]

    def to_networkx(self, step: int | None = None) -> nx.DiGraph:
        """A directed graph on nodes 0..N-1.

        Nodes carry ``label``, ``text`` and ``observed``; edges carry ``weight`` and ``affects_answer``.
        """
        import networkx as nx

        graph = nx.DiGraph()
        for number, node in enumerate(self.nodes):
            text = node.text if node.answer is None else f"{node.text} {node.answer}"
            graph.add_node(number, label=node.label, text=text, observed=number != self.query)
        weights = self.matrix(step)
        for target, source in np.argwhere(weights > 0).tolist():
            affects_answer = self.query in (None, target)
            graph.add_edge(source, target, weight=float(weights[target, source]), affects_answer=affects_answer)
        return graph

    def _repr_png_(self) -> bytes:
        """A notebook shows the plot. Imported here, so that a model loads no matplotlib."""
        from dialoggraph.viz import plot_structure

        return cast("PaperFigure", plot_structure(self))._repr_png_()


def observed_nodes(dialog: Dialog) -> list[Node]:
    """The caption and the QA pairs."""
    return [Node("C", dialog.caption), *(Node(f"QA{k}", *pair) for k, pair in enumerate(dialog.history, 1))]
