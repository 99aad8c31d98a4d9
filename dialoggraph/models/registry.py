"""The one table of names: model families, links and reasoners. The built-in ones enter it as a user's do."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from dialoggraph.errors import InputError

if TYPE_CHECKING:
    from dialoggraph.models.base import BaseModel

Kind = Literal["family", "link", "reasoner"]

DEFAULT_PRESET = "plus"
_BUILT_IN = (
    "graph.graph_ranker",
    "graph.graph_guesser",
    "bots.answerer",
    "bots.questioner",
    "vqa.vqa_ranker",
    "finder.finder",
    *(f"baselines.{name}" for name in ("san", "hiecoatt", "amem", "hciae", "sf", "sca")),
)
_TABLE: dict[Kind, dict[str, Any]] = {"family": {}, "link": {}, "reasoner": {}}


@dataclass(frozen=True)
class Preset:
    """A named choice of a family's settings and recipe.

    Args:
        values: The settings that differ from their defaults.
        small: What ``small=True`` changes, to suit a CPU.
    """

    values: dict[str, Any] = field(default_factory=dict)
    small: dict[str, Any] = field(default_factory=dict)


def register[Registered: type](name: str) -> Callable[[Registered], Registered]:
    """Make a class known by name, so that it can be trained, saved and loaded like a built-in one.

    Use it as a decorator. A `dialoggraph.nn.Link` is then chosen with ``link=name``, a `dialoggraph.nn.Reasoner`
    with ``reasoner=name``, and a model with ``preset=name``. A model folder stores the name and no code, so the
    module has to be imported again before the folder is loaded.

    Args:
        name: A name that no other class of the same kind has.
    """
    if not (isinstance(name, str) and name):
        raise InputError('`register` takes a name, as in @register("mine")')

    def enter(cls: Registered) -> Registered:
        kind = _kind_of(cls)
        is_ours = cls.__module__.startswith("dialoggraph.")
        known = (_TABLE[kind] if is_ours else table(kind)).get(name, cls)
        # A notebook's cell or a script may well be run twice.
        if known is not cls and (known.__name__ != cls.__name__ or known.__module__.startswith("dialoggraph.")):
            raise InputError(f"the name {name!r} is taken by the {kind} {known.__module__}.{known.__name__}")
        if kind == "family" and not is_ours:
            _check_presets(name, cls)
        _TABLE[kind][name] = cls
        return cls

    return enter


def table(kind: Kind) -> dict[str, Any]:
    for module in _BUILT_IN:
        import_module(f"dialoggraph.models.{module}")
    return _TABLE[kind]


def find(kind: Kind, name: str) -> Any:
    """The class of that name. Nothing is imported for it, whatever the name."""
    if name not in (known := _TABLE[kind] if name in _TABLE[kind] else table(kind)):
        raise InputError(
            f"the {kind} {name!r} is not registered. Import the module that has @dialoggraph.register({name!r}) "
            f"first, which on the command line is `dialoggraph --plugin MODULE`. Those known are {', '.join(known)}"
        )
    return known[name]


def family_name(cls: type) -> str | None:
    return next((name for name, known in table("family").items() if known is cls), None)


def presets_of(family: type[BaseModel], name: str | None = None) -> dict[str, Preset]:
    """A family that declares no presets of its own has one, under its name."""
    return vars(family).get("presets") or {name or family_name(family) or family.__name__: Preset()}


def presets(task: str) -> dict[str, type[BaseModel]]:
    """The names of the presets for a task, each with its family."""
    families = (family for family in table("family").values() if task in family.tasks)
    return {name: family for family in families for name in presets_of(family)}


def find_preset(name: str | None, task: str | None) -> tuple[type[BaseModel], Preset]:
    """Without a task, it is the first that has a preset of this name."""
    name = name or DEFAULT_PRESET
    for known in map(presets, [task] if task else ["answer", "question", "guess"]):
        if name in known:
            return known[name], presets_of(known[name])[name]
    choices = ", ".join(presets(task or "answer"))
    raise InputError(f"there is no preset {name!r} for the {task or 'answer'} task; choose from {choices}")


def _kind_of(cls: type) -> Kind:
    from dialoggraph.models.base import BaseModel
    from dialoggraph.nn import Link, Reasoner

    bases: dict[Kind, type] = {"family": BaseModel, "link": Link, "reasoner": Reasoner}
    for kind, base in bases.items():
        if isinstance(cls, type) and issubclass(cls, base):
            return kind
    raise InputError(f"{cls!r} cannot be registered: subclass nn.Link, nn.Reasoner, RankingModel or BaseModel")


def _check_presets(name: str, family: Any) -> None:
    for task in family.tasks:
        for preset, other in presets(task).items():
            if preset in presets_of(family, name) and family_name(other) != name:
                raise InputError(f"the name {preset!r} is taken by a preset of the family {family_name(other)}")
