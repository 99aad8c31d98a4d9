"""Which models can take a seat in a game."""

import os
from typing import TYPE_CHECKING, Any

from dialoggraph.errors import InputError
from dialoggraph.models.loading import ModelSource, as_model

if TYPE_CHECKING:
    from dialoggraph.models.bots.answerer import Answerer
    from dialoggraph.models.bots.questioner import Questioner


def as_questioner(source: ModelSource) -> "Questioner":
    return _player(source, "questioner", "guess", "question", '`preset="recap"` or qbot')


def as_answerer(source: ModelSource) -> "Answerer":
    return _player(source, "answerer", "answer", "answer", '`preset="abot"`')


def _player(source: ModelSource, role: str, task: str, writes: str, presets: str) -> Any:
    model = as_model(source)
    if (model.task, getattr(model, "generates", None)) != (task, writes):
        name = source if isinstance(source, str | os.PathLike) else f"the model {model.name}"
        raise InputError.at(
            name, None, f"it cannot be the {role}, who has to write its own texts: train one with {presets}"
        )
    return model
