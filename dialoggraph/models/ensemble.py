"""Several models that rank as one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.ragged import Ragged
from dialoggraph.data.rounds import Edges
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.outputs import Scored
from dialoggraph.models.ranker import Ranker
from dialoggraph.vision.source import ImageSource


class Ensemble(Ranker):
    """Ranks by the members' mean log-probability.

    Its edges are the mean of theirs, as a single EM step. Its attention is that of the first that has any.
    """

    def __init__(self, members: Sequence[Ranker]) -> None:
        tasks = {member.task for member in members}
        if len(tasks) != 1:
            raise InputError(f"an ensemble needs models of one task, and these have: {', '.join(sorted(tasks))}")
        self.members = list(members)
        self.task = tasks.pop()
        self.cuts_texts = any(member.cuts_texts for member in members)
        self.image_input = next((member.image_input for member in members if member.image_input), None)

    @property
    def name(self) -> str:
        """The members' names."""
        return " + ".join(member.name for member in self.members)

    @property
    def protocol(self) -> dict[str, Any]:
        """The protocols of the members that have one."""
        protocols = [protocol for member in self.members if (protocol := getattr(member, "protocol", None))]
        return {"members": protocols} if protocols else {}

    @property
    def inputs(self) -> list[Ranker]:
        """Where no output may go: into the members' folders."""
        return self.members

    def log_unread(self, corpus: Corpus, images: ImageSource) -> None:
        """Pass the inputs by the first member of each family, since its like would say the same."""
        for member in {type(member): member for member in reversed(self.members)}.values():
            member.log_unread(corpus, images)

    def score_rounds(
        self,
        corpus: Corpus,
        rounds: np.ndarray,
        images: ImageSource | None = None,
        hardware: Hardware | None = None,
        edges: Edges = "query",
        cut: np.ndarray | None = None,
    ) -> Scored:
        """As `Ranker.score_rounds`, with the mean over the members."""
        parts = [member.score_rounds(corpus, rounds, images, hardware, edges, cut) for member in self.members]
        # Scores are log-probabilities up to a constant for each round, which no ranking or softmax sees.
        scores = np.mean([part.scores.values for part in parts], axis=0)
        weights = parts[0].weights
        if graphs := [part.weights for part in parts if part.weights.values.size]:
            weights = Ragged(np.mean([rows.values.mean(axis=1, keepdims=True) for rows in graphs], 0), graphs[0].ptr)
        attention = max((part.attention for part in parts), key=lambda rows: len(rows.values))
        return Scored(Ragged(scores, parts[0].scores.ptr), weights, attention)
