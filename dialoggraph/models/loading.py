"""From whatever names a model to something that ranks."""

import os
from collections.abc import Sequence
from typing import overload

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Task
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.ensemble import Ensemble
from dialoggraph.models.model import Model
from dialoggraph.models.outside import FunctionRanker, ScoringFunction
from dialoggraph.models.ranker import Ranker

RankerSource = Ranker | StrPath | Sequence[Ranker | StrPath] | ScoringFunction


@overload
def load(path: StrPath, device: str = "auto") -> Model: ...
@overload
def load(path: list[StrPath], device: str = "auto") -> Ensemble: ...
def load(path: StrPath | list[StrPath], device: str = "auto") -> Model | Ensemble:
    """Open a model folder, or a list of them as an ensemble."""
    if isinstance(path, str | os.PathLike):
        return Model.load(path).to(Hardware.choose(device).device)
    return Ensemble([load(member, device) for member in path])


def as_ranker(source: RankerSource, task: Task | None = None) -> Ranker:
    ranker: Ranker
    if isinstance(source, Ranker):
        ranker = source
    elif isinstance(source, str | os.PathLike):
        ranker = Model.load(source)
    elif callable(source):
        ranker = FunctionRanker(source, task or "answer")
    else:
        members = [as_ranker(member, task) for member in source]
        ranker = members[0] if len(members) == 1 else Ensemble(members)
    if task not in (None, ranker.task):
        raise InputError(f"the model ranks {ranker.task}s, not {task}s")
    return ranker
