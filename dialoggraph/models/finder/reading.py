"""Which lines of a dialog go into the graph, and which are answers that a probe models."""

from dataclasses import dataclass

from dialoggraph.data.dialog import Dialog
from dialoggraph.data.text.normalise import normalise
from dialoggraph.models.finder.probes import Probes


@dataclass(frozen=True)
class Reading:
    """A dialog's lines in two groups. Line 0 is the caption, and line t is round t.

    A text encoder finds dogs for "is there a dog, no". So a round that a probe models stays out of the graph.

    Attributes:
        dialog: All that was said.
        in_graph: The lines that are nodes of the graph. An empty caption is none.
        answers: For each other round's line, its probe's row and whether the answer was yes.
    """

    dialog: Dialog
    in_graph: list[int]
    answers: dict[int, tuple[int, bool]]

    @classmethod
    def of(cls, dialog: Dialog, probes: Probes) -> Reading:
        """Sort the lines of a dialog."""
        answers = {line: found for line, pair in enumerate(dialog.history, 1) if (found := probes.answered(*pair))}
        first = 0 if normalise(dialog.caption) else 1
        return cls(dialog, [line for line in range(first, len(dialog.history) + 1) if line not in answers], answers)

    @property
    def graph(self) -> Dialog:
        """The lines in the graph as a dialog. The first of them takes the caption's place."""
        lines = [("", self.dialog.caption), *self.dialog.history]
        kept = [lines[line] for line in self.in_graph] or [("", "")]
        return Dialog(" ".join(kept[0]).strip(), kept[1:])
