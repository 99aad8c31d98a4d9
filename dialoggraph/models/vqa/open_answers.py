"""The answers to choose from when the user gives none."""

import re
from collections.abc import Sequence

from dialoggraph.models.vlm.blip import Answer

BEAM_WIDTH = 4
# The VQA model was trained to answer every question, so it never says this itself.
STOCK_REPLIES = ("I can't tell",)
# How much a proposal's own likelihood counts beside the graph's score, which knows only its first word's.
LIKELIHOOD_WEIGHT = 1.0


def open_answers(beams: Sequence[Answer]) -> dict[str, float]:
    """Return the VQA model's answers and the stock replies, each with what to add to its score.

    >>> open_answers([Answer("t - shirt", -0.5), Answer("0", -1.5)])
    {'t-shirt': 0.0, 'none': -1.0, "I can't tell": 0.0}
    """
    offsets: dict[str, float] = {}
    for text, log_prob in beams:
        offsets.setdefault(_as_written(text), LIKELIHOOD_WEIGHT * (log_prob - beams[0].log_prob))
    return offsets | dict.fromkeys(STOCK_REPLIES, 0.0)


def _as_written(text: str) -> str:
    """Word pieces have spaces around every mark."""
    text = re.sub(r" ?([-/']) ?", r"\1", re.sub(r"(?<=\d) ?([:.]) (?=\d)", r"\1", text))
    return "none" if text == "0" else text
