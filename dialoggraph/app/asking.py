"""The app's side of `chat`: the answer to a tab's dialog, and a picture of that dialog."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from dialoggraph import viz
from dialoggraph.app.album import Album
from dialoggraph.app.messages import ChatPicture, ChatTurn, Reply
from dialoggraph.app.worker import Worker
from dialoggraph.data.dialog import Dialog
from dialoggraph.errors import InputError
from dialoggraph.models.structure import Structure, rewriting

if TYPE_CHECKING:
    from dialoggraph.game.conversation import Conversation

OTHER_ANSWERS = 4
PHOTOS_KEPT_READY = 4


class Asking:
    """Answers questions about the album's photos with ``model``. All methods run on the worker."""

    def __init__(self, model: Any, device: str, album: Album, worker: Worker) -> None:
        self._model = model
        self._device = device
        self._album = album
        self._worker = worker
        self._conversation = lru_cache(PHOTOS_KEPT_READY)(self._start)

    def reply(self, turn: ChatTurn) -> Reply | None:
        """Answer the turn's question. Without one, only load the model and look at the photo."""
        chat = self._conversation(turn.photo)
        if turn.question is None:
            return None
        # Tabs may share a photo's conversation, so each turn brings all that was said.
        chat.dialog = replace(chat.dialog, caption=turn.caption, history=turn.history)
        reply = chat.ask(turn.question)
        return Reply(
            answer=reply.best,
            probability=reply.probability,
            others=list(reply.ranking.candidate[1 : 1 + OTHER_ANSWERS]),
            weights=[] if reply.structure is None else reply.structure.matrix()[-1, :-1].clip(0, 1).tolist(),
            read_as=rewriting(turn.question, reply.read_as),
            referent=reply.referent,
        )

    def picture(self, shown: ChatPicture) -> bytes:
        """A PNG of the photo and the whole dialog, with the edges that the page shows."""
        from dialoggraph.viz.figure import figure_bytes

        self._worker.doing = "Drawing the picture"
        rounds = range(1, len(shown.history) + 1)
        # A model without edges gives no weights.
        weights = [row or [0.0] * number for number, row in enumerate(shown.weights, 1)]
        if not weights or [len(row) for row in weights] != list(rounds):
            raise InputError("a picture needs one or more rounds, each with a weight for every line before it")
        dialog = Dialog(shown.caption, shown.history)
        structure = Structure.of_dialog(dialog, None, [np.array(row)[:, None] for row in weights])
        return figure_bytes(viz.plot_structure(structure, self._album[shown.photo]), ".png")

    def _start(self, key: str) -> Conversation:
        photo = self._album[key]
        self._worker.doing = "Loading the model that answers"
        from dialoggraph.models.loading import load
        from dialoggraph.workflows.chat import chat

        if isinstance(self._model, str | os.PathLike):
            self._model = load(self._model, self._device)
        else:
            self._worker.doing = "Looking at the photo"
        return chat(photo, model=self._model)
