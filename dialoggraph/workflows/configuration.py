"""How a preset, a YAML file and flags combine into a run's settings."""

import difflib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import yaml

from dialoggraph.atomic import StrPath
from dialoggraph.errors import InputError
from dialoggraph.models.settings import ModelSettings
from dialoggraph.training import presets
from dialoggraph.training.recipes import RunSettings, TrainingSettings

MAX_CONFIG_BYTES = 2**16

_SPELLINGS = {"yes": True, "on": True, "no": False, "off": False, "~": None, "": None}
_PARTS = ("fusion", "reasoner", "readout")
_FREE_AFTER_INIT = ("dropout", "word_dropout")


class Settings(NamedTuple):
    model: ModelSettings
    training: TrainingSettings
    run: RunSettings
    game: bool = False


_KINDS: tuple[Any, ...] = (ModelSettings, TrainingSettings, RunSettings)
_KIND_OF = {name: kind for kind in _KINDS for name in kind.__struct_fields__}

# Settings that most models would ignore.
_SCOPES: tuple[tuple[set[str], str, Callable[[Settings], bool]], ...] = (
    ({"graph", "link", "em_steps", "inner_steps"}, "the EM graph", lambda s: s.model.reasoner == "em"),
    ({"fusion", "readout", "bag_of_words", "history_mean"}, "models of graphs", lambda s: not s.model.is_bot),
    (
        {"word_overlap", "negative_share", "edge_dropout", "link_weight", "entropy_weight"},
        "models that learn from candidates",
        lambda s: s.model.encodes_candidates,
    ),
    ({"reads"}, "ReCap", lambda s: s.model.reasoner == "recap"),
    ({"asks", "guess_every", "guess_weight"}, "ReCap and Q-Bot", lambda s: s.model.task == "guess" and s.model.is_bot),
    ({"caption_dropout"}, "the graph guesser", lambda s: s.model.task == "guess" and not s.model.is_bot),
    ({"human_rounds", "policy_weight"}, "the game task", lambda s: s.game),
)


def resolve(
    preset: str | None = None,
    small: bool = False,
    config: StrPath | None = None,
    init: ModelSettings | None = None,
    **chosen: Any,
) -> Settings:
    """The preset, shrunk if ``small``, then the YAML file, then ``chosen``; each overrides those before it.

    With ``init``, the settings of a trained model, those and a gentle schedule take the preset's place.
    The task "game" trains such a guesser by self-play.
    """
    given = {} if config is None else _read_yaml(config)
    game = chosen.get("task", given.get("task")) == "game"
    if game:
        if init is None or init.task != "guess":
            raise InputError("--task game needs a questioner as --init, trained with --task guess")
        given["task"] = chosen["task"] = "guess"
    explicit = _checked(given, config or "settings") | _checked(chosen, "settings")
    if init is None:
        values = presets.preset_values(preset, explicit.get("task"), small) | explicit
    else:
        values = msgspec.structs.asdict(init) | (presets.GAME if game else presets.FINE_TUNING) | explicit
        parts = {} if preset is None else {k: getattr(resolve(preset, task=init.task).model, k) for k in _PARTS}
        _check_fits(init, parts | explicit)
    model, training, run = (kind(**{k: v for k, v in values.items() if _KIND_OF[k] is kind}) for kind in _KINDS)
    settings = Settings(model, training, run, game)
    for names, scope, applies in _SCOPES:
        for name in explicit.keys() & names:
            if not applies(settings):
                kind = f"the {'game' if game else settings.model.task} task with the {settings.model.reasoner} reasoner"
                raise InputError(f"{name} applies to {scope}, and this is {kind}")
    return settings


def _check_fits(init: ModelSettings, wanted: Mapping[str, Any]) -> None:
    for name, value in msgspec.structs.asdict(init).items():
        if name not in _FREE_AFTER_INIT and wanted.get(name, value) != value:
            raise InputError(f"{name} is {wanted[name]}, but the model to start from has {value}")


def _read_yaml(path: StrPath) -> dict[str, Any]:
    """Values stay text until their setting's type reads them: YAML itself takes 010 for 8, and 3e-4 for text."""
    if Path(path).is_file() and Path(path).stat().st_size > MAX_CONFIG_BYTES:
        raise InputError.at(path, None, f"it is larger than the limit of {MAX_CONFIG_BYTES // 1024} KiB")
    try:
        document = yaml.compose(Path(path).read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise InputError.at(path, None, str(error.strerror).lower()) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError.at(path, None, "it is not valid YAML: " + " ".join(str(error).split())) from None
    if not isinstance(document, yaml.MappingNode | None):
        raise InputError.at(path, None, "expected lines of `setting: value`")
    values = {}
    for key, value in document.value if document else ():
        line = f"line {key.start_mark.line + 1}"
        if not (isinstance(key, yaml.ScalarNode) and isinstance(value, yaml.ScalarNode)):
            raise InputError.at(path, line, "expected `setting: value`, with a single value")
        if (name := key.value.replace("-", "_")) in values:
            raise InputError.at(path, line, f"{name} is set twice")
        values[name] = _SPELLINGS.get(value.value.lower(), value.value)
    return values


def _checked(values: Mapping[str, Any], source: StrPath) -> dict[str, Any]:
    checked = {}
    for name, value in values.items():
        if name not in _KIND_OF:
            close = difflib.get_close_matches(name, _KIND_OF, 1)
            hint = f"did you mean {close[0]}?" if close else f"the settings are {', '.join(_KIND_OF)}"
            raise InputError.at(source, name, f"there is no such setting; {hint}")
        try:
            plain = value.item() if isinstance(value, np.generic) else value
            checked[name] = msgspec.convert(plain, _KIND_OF[name].__annotations__[name], strict=False)
        except msgspec.ValidationError as error:
            raise InputError.at(source, name, str(error)) from None
    return checked
