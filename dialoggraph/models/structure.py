"""What a model inferred about a dialog: its nodes, and edge weights for each EM step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from dialoggraph.data.dialog import Dialog
from dialoggraph.data.text.normalise import normalise

if TYPE_CHECKING:
    import networkx as nx

    from dialoggraph.viz.figure import PaperFigure


@dataclass(frozen=True)
class Node:
    """One line of a dialog.

    Attributes:
        label: a short name, such as "C" for the caption, "QA2" for a pair or "Q3" for the query.
        text: the caption or the question.
        answer: the answer, which only a QA pair has.
    """

    label: str
    text: str
    answer: str | None = None


@dataclass(frozen=True, eq=False)
class Structure:
    """Edge weights between the nodes of a dialog, in one of two views.

    In the view of one round, the nodes are the caption, the earlier QA pairs and last the query. Only the edges
    into the query affect the answer; the other rows hold what the same link function gives the other pairs.
    In the view of a whole dialog, node t is round t, and row t holds that round's edges into its query.

    Attributes:
        nodes: N nodes, the caption first.
        weights: ``[EM steps, N, N]``; ``weights[s, i, j]`` is the edge from j into i. A row sums to 1, or
            to 0 for a node that no edge enters.
        query: the unobserved node in the view of one round; ``None`` in the view of a whole dialog.
        prediction: the best candidate for the query, where there is one.
        read_as: the question as the model read it, if the model rewrites questions.
        earlier: what `with_earlier` was given. Read its result from `used_weights`.
    """

    nodes: Sequence[Node]
    weights: np.ndarray
    query: int | None
    prediction: str | None = None
    read_as: str | None = None
    earlier: Callable[[], Sequence[np.ndarray]] | None = field(default=None, repr=False)

    @classmethod
    def of_round(
        cls,
        dialog: Dialog,
        question: str | None,
        weights: np.ndarray,
        prediction: str | None = None,
        read_as: str | None = None,
    ) -> Structure:
        """The view of the round that follows a dialog.

        Args:
            dialog: what was said before the round.
            question: the round's question, or ``None`` if the question is what is predicted.
            weights: the edges, as `around` takes them.
            prediction: the best candidate.
            read_as: the question as the model read it.
        """
        query = query_node(len(dialog.history) + 1, question)
        return replace(cls.around(query, dialog, weights, prediction), read_as=read_as)

    @classmethod
    def around(cls, query: Node, dialog: Dialog, weights: np.ndarray, prediction: str | None = None) -> Structure:
        """The view of any unobserved node after a dialog, which makes N nodes in all.

        Args:
            query: the unobserved node.
            dialog: the observed nodes.
            weights: ``[N * (N - 1), EM steps]`` for all pairs, by target and then by source, or
                ``[N - 1, EM steps]`` for the edges into the query alone.
            prediction: what was inferred for the query.
        """
        count = len(dialog.history) + 2
        if len(weights) == count - 1:
            matrices = _into_rounds([weights], count)
        else:
            matrices = np.zeros((weights.shape[1], count, count), weights.dtype)
            matrices[:, ~np.eye(count, dtype=bool)] = weights.T
        return cls([*observed_nodes(dialog), query], matrices, count - 1, prediction)

    @classmethod
    def of_dialog(cls, dialog: Dialog, question: str | None, weights: Sequence[np.ndarray]) -> Structure:
        """The view of a whole dialog.

        Args:
            dialog: the caption and the answered rounds.
            question: a last question that has no answer yet, if there is one.
            weights: for each round t (from 1), the ``[t, EM steps]`` edges into its query. Rounds may be missing.
        """
        nodes = observed_nodes(dialog)
        if question is not None:
            nodes.append(query_node(len(nodes), question))
        return cls(nodes, _into_rounds(weights, len(nodes)), None)

    def with_earlier(self, earlier: Callable[[], Sequence[np.ndarray]]) -> Structure:
        """A copy of one round's view that also knows the edges of the earlier rounds' own predictions.

        Args:
            earlier: returns them as `of_dialog` takes them. It is called only when they are first needed, so that
                a prediction that is never drawn does not pay for them.
        """
        return replace(self, earlier=earlier)

    @cached_property
    def used_weights(self) -> np.ndarray:
        """``[EM steps, N, N]``: only the edges that fed a prediction.

        The query's row is as in `weights`. The row of an earlier round holds the edges into that round's own query,
        or zeros if they are not known.
        """
        if self.query is None:
            return self.weights
        rounds = () if self.earlier is None else self.earlier()
        used = _into_rounds(rounds, len(self.nodes)) if len(rounds) else np.zeros_like(self.weights)
        used[:, self.query] = self.weights[:, self.query]
        return used

    def matrix(self, step: int | None = None) -> np.ndarray:
        """The ``[N, N]`` weights; row i and column j hold the edge from j into i.

        Args:
            step: an EM step, counted from 0. By default the result is the mean over the steps.
        """
        return self.weights.mean(axis=0) if step is None else self.weights[step]

    def to_networkx(self, step: int | None = None) -> nx.DiGraph:
        """A directed graph on nodes 0..N-1.

        Nodes carry ``label``, ``text`` and ``observed``; edges carry ``weight`` and ``affects_answer``.

        Args:
            step: an EM step, counted from 0. By default the weights are the mean over the steps.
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

    def __getstate__(self) -> dict[str, Any]:
        # A copy keeps the earlier rounds' edges, and not the model that computes them.
        return vars(self) | {"used_weights": self.used_weights, "earlier": None}

    def _repr_png_(self) -> bytes:
        """A notebook shows the plot. Imported here, so that a model loads no matplotlib."""
        from dialoggraph.viz import plot_structure

        return cast("PaperFigure", plot_structure(self))._repr_png_()


def observed_nodes(dialog: Dialog) -> list[Node]:
    """The caption and the QA pairs."""
    return [Node("C", dialog.caption), *(Node(f"QA{k}", *pair) for k, pair in enumerate(dialog.history, 1))]


def query_node(number: int, question: str | None) -> Node:
    """The unobserved node of a round, counted from 1. Without a ``question``, that is what is predicted."""
    return Node(f"Q{number}", "(the next question)" if question is None else question)


def rewriting(question: str, read_as: str | None) -> str | None:
    """``read_as``, if it has other words than the ``question``."""
    return None if read_as is None or normalise(read_as) == normalise(question) else read_as


def _into_rounds(rounds: Sequence[np.ndarray], nodes: int) -> np.ndarray:
    """Round t has t edges, which tells its row."""
    matrices = np.zeros((rounds[0].shape[1], nodes, nodes), rounds[0].dtype)
    for incoming in rounds:
        matrices[:, len(incoming), : len(incoming)] = incoming.T
    return matrices
