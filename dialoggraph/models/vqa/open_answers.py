"""The answers to choose from when the user gives none."""

import re
from collections.abc import Sequence

from dialoggraph.models.vlm.blip import Answer

BEAM_WIDTH = 4
# The VQA model was trained to answer every question, so it never says this itself.
CANNOT_TELL = "I can't tell"
STOCK_REPLIES = (CANNOT_TELL,)
# The next two were chosen for the likelihood of people's answers in a fold of the training dialogs.
# A stock reply stands for all of its wordings, so its score is raised.
STOCK_BONUS = 1.0
# The graph's score holds most of what the first word's likelihood says already, and nothing of the later words'.
FIRST_WORD_WEIGHT = 0.25


def open_answers(beams: Sequence[Answer]) -> dict[str, float]:
    """Return the VQA model's answers and the stock replies, each with what to add to its score.

    >>> open_answers([Answer("t - shirt", -1.0, -0.5), Answer("0", -1.5, -1.5)])
    {'t-shirt': -0.5, 'none': -0.25, "I can't tell": 1.0}
    """
    offsets: dict[str, float] = {}
    for text, log_prob, first in beams:
        offset = log_prob - first + FIRST_WORD_WEIGHT * (first - beams[0].first_log_prob)
        offsets.setdefault(_as_written(text), offset)
    return offsets | dict.fromkeys(STOCK_REPLIES, STOCK_BONUS)


def _as_written(text: str) -> str:
    """Word pieces have spaces around every mark."""
    text = re.sub(r" ?([-/']) ?", r"\1", re.sub(r"(?<=\d) ?([:.]) (?=\d)", r"\1", text))
    return "none" if text == "0" else text
