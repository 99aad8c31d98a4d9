"""Named sets of settings, and how they combine with a YAML file and with flags."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import yaml

from dialoggraph.atomic import StrPath
from dialoggraph.errors import InputError
from dialoggraph.models.settings import ModelSettings
from dialoggraph.training.settings import RunSettings, TrainingSettings

MAX_CONFIG_BYTES = 2**16

_ONE_CYCLE = {"schedule": "one-cycle", "weight_decay": 0.05, "clip_norm": 5.0}
_PLUS = {
    "bag_of_words": True,
    "fusion": "none",
    "readout": "deep-attention",
    "word_overlap": True,
    "link": "cued",
    "history_mean": True,
    "link_weight": 0.3,
    "entropy_weight": 0.05,
    "edge_dropout": 0.15,
    "dropout": 0.2,
    **_ONE_CYCLE,
}
PRESETS: dict[str, dict[str, Any]] = {
    "plus": _PLUS,
    "pretrained": _PLUS | {"pretrained": "sentence-transformers/all-MiniLM-L6-v2"},
    "paper": {},
    "lf": {"fusion": "none", "reasoner": "joined", "readout": "concat"},
    "lf-att": {"fusion": "none", "reasoner": "joined", "readout": "attention"},
    "hre": {"fusion": "concat", "reasoner": "recurrent"},
    "hrea": {"fusion": "concat", "reasoner": "recurrent-attention"},
    "mn": {"fusion": "query", "reasoner": "memory"},
    "mn-att": {"fusion": "query", "reasoner": "memory", "readout": "attention"},
}
DEFAULT_PRESET = "plus"
SMALL: dict[str, Any] = {
    "word_size": 128,
    "hidden_size": 256,
    "layers": 1,
    "dropout": 0.0,
    "word_dropout": 0.1,
    "epochs": 4,
    "learning_rate": 5e-3,
    "negative_share": 0.15,
    **_ONE_CYCLE,
}
_SMALL_PLUS = {"epochs": 8, "dropout": 0.2, "word_dropout": 0.2, "weight_decay": 0.15, "negative_share": 0.1}
SMALL_FOR = {"plus": _SMALL_PLUS, "pretrained": _SMALL_PLUS}
FINE_TUNING: dict[str, Any] = {"epochs": 3, "learning_rate": 5e-4, **_ONE_CYCLE}

_GRAPH_SETTINGS = ("graph", "link", "em_steps", "inner_steps")
_SPELLINGS = {"yes": True, "on": True, "no": False, "off": False, "~": None, "": None}
_PARTS = ("fusion", "reasoner", "readout")
_FREE_AFTER_INIT = ("dropout", "word_dropout")


class Settings(NamedTuple):
    model: ModelSettings
    training: TrainingSettings
    run: RunSettings


_KINDS: tuple[Any, ...] = (ModelSettings, TrainingSettings, RunSettings)
_KIND_OF = {name: kind for kind in _KINDS for name in kind.__struct_fields__}


def resolve(
    preset: str | None = None,
    small: bool = False,
    config: StrPath | None = None,
    init: ModelSettings | None = None,
    **chosen: Any,
) -> Settings:
    """The preset, shrunk if ``small``, then the YAML file, then ``chosen``; each overrides those before it.

    With ``init``, the settings of a trained model, those and a gentle schedule take the preset's place.
    """
    if preset is not None and preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    explicit = ({} if config is None else _checked(_read_yaml(config), config)) | _checked(chosen, "settings")
    if init is None:
        name = preset or DEFAULT_PRESET
        values = PRESETS[name] | (SMALL | SMALL_FOR.get(name, {}) if small else {}) | explicit
    else:
        values = msgspec.structs.asdict(init) | FINE_TUNING | explicit
        parts = {} if preset is None else {name: getattr(resolve(preset).model, name) for name in _PARTS}
        _check_fits(init, parts | explicit)
    settings = Settings(*(kind(**{k: v for k, v in values.items() if _KIND_OF[k] is kind}) for kind in _KINDS))
    for name in _GRAPH_SETTINGS:
        if name in explicit and settings.model.reasoner != "em":
            raise InputError(f"{name} applies to the EM graph, and this model's reasoner is {settings.model.reasoner}")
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
