"""A listener that learns nothing."""

import re

from torch import Tensor

from examples.photobook.games import HIGHLIGHTED, View

NO = re.compile(r"\b(no|nope|nah|not|don'?t|different)\b", re.IGNORECASE)


def by_rule(view: View, similarity: Tensor) -> list[bool]:
    """A photo is common unless the reply says no to the line that fits it best, beside the other photos."""
    relative = similarity - similarity.mean(dim=1, keepdim=True)
    common = []
    for line in relative[:, :HIGHLIGHTED].argmax(dim=0).tolist():
        replies = (text for text, own in zip(view.lines[line:], view.own[line:], strict=True) if own != view.own[line])
        common.append(not NO.search(next(replies, "")))
    return common
