"""Which models can take a seat in a game."""

import os
from typing import TYPE_CHECKING, Any

from dialoggraph.errors import InputError
from dialoggraph.models.loading import ModelSource, as_model

if TYPE_CHECKING:
    from dialoggraph.models.bots.answerer import Answerer
    from dialoggraph.models.bots.questioner import Questioner


def as_questioner(source: ModelSource, name: object = None) -> Questioner:
    """Return a model that writes questions. ``name`` is the folder that it was loaded from, for the message."""
    return _player(source, name or source, "questioner", ("guess", "question"), '`preset="recap"` or qbot')


def as_answerer(source: ModelSource) -> Answerer:
    """Return a model that writes answers."""
    return _player(source, source, "answerer", ("answer", "answer"), '`preset="abot"`')


def _player(source: ModelSource, name: object, role: str, task_and_texts: tuple[str, str], presets: str) -> Any:
    model = as_model(source)
    if (model.task, getattr(model, "generates", None)) != task_and_texts:
        cause = f"it cannot be the {role}, who has to write its own texts: train one with {presets}"
        raise InputError.at(name if isinstance(name, str | os.PathLike) else f"the model {model.name}", None, cause)
    return model
