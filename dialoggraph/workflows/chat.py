"""A conversation about one photo."""

import os
from typing import Any

from dialoggraph.data.images.decoding import Photo, open_image
from dialoggraph.errors import InputError
from dialoggraph.game.conversation import Conversation
from dialoggraph.models.loading import as_ranker, load

DEFAULT_MODEL = "builtin:answer"


def chat(photo: Photo, caption: str | None = None, model: Any = DEFAULT_MODEL, device: str = "auto") -> Conversation:
    """Start a conversation about a photo, in which you ask and a model answers.

    Args:
        photo: A path or a PIL image.
        caption: A description of the photo, to which the first questions may refer.
        model: A loaded model, its folder, ``builtin:answer`` or ``hf:OWNER/NAME``. One loaded model can serve any
            number of conversations.
        device: Where a model that is not loaded yet runs: "auto" for a GPU if there is one, "cpu" or "cuda".
    """
    open_image(photo, min_side=1)  # before a download
    ranker = as_ranker(load(model, device) if isinstance(model, str | os.PathLike) else model, "answer")
    if not ranker.answers_openly:
        cause = "this model can only rank given candidates. A chat needs one that was trained with the preset vqa"
        raise InputError(f"{cause} on photos, such as {DEFAULT_MODEL}")
    return ranker.converse("" if caption is None else caption, image=photo)
