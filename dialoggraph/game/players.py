"""Which models can take a seat in a game."""

from dialoggraph.atomic import StrPath
from dialoggraph.errors import InputError
from dialoggraph.models.bots.answerer import Answerer
from dialoggraph.models.bots.questioner import Questioner
from dialoggraph.models.loading import AnyModel, as_model


def as_questioner(source: AnyModel | StrPath) -> Questioner:
    model = as_model(source)
    if not isinstance(model, Questioner) or model.decoder is None:
        raise _unfit(source, "questioner", "--task guess --preset recap, or qbot")
    return model


def as_answerer(source: AnyModel | StrPath) -> Answerer:
    model = as_model(source)
    if not isinstance(model, Answerer) or model.task != "answer":
        raise _unfit(source, "answerer", "--task answer --preset abot")
    return model


def _unfit(source: AnyModel | StrPath, role: str, flags: str) -> InputError:
    name = f"the {type(source).__name__}" if isinstance(source, AnyModel) else source
    return InputError.at(name, None, f"it cannot be the {role}, who has to write its own texts: train one with {flags}")
