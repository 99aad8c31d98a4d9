"""How a preset, a YAML file, keywords and the data's size combine into a run's settings."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus
from dialoggraph.errors import InputError
from dialoggraph.game.reinforce import GameRecipe
from dialoggraph.models import registry
from dialoggraph.models.base import BaseModel
from dialoggraph.models.settings import SIZES_AND_DROPOUT
from dialoggraph.training.checkpoint import Progress
from dialoggraph.training.recipes import RunSettings
from dialoggraph.training.settings_files import read_settings

FINE_TUNING = {"epochs": 3, "learning_rate": 5e-4, "schedule": "one-cycle", "seed": 0}
GAME = FINE_TUNING | {"epochs": 10, "learning_rate": 1e-3}
# A small corpus gets smaller batches and then more epochs, until the run has this many steps.
MIN_STEPS, MIN_BATCH, MAX_EPOCHS = 200, 4, 60
# Below so many rounds, a word counts once it is said so often.
MIN_COUNTS = {1000: 1, 5000: 2}

_FREE_AFTER_INIT = ("dropout", "word_dropout", "min_count")


@dataclass(frozen=True)
class Plan:
    """What to train, and how.

    Attributes:
        values: The settings by name; those that are absent have their defaults.
        given: The names that the user set.
        derived: The names whose values were worked out here. A resumed run keeps its own for those.
    """

    family: type[BaseModel]
    values: dict[str, Any]
    given: frozenset[str]
    game: bool = False
    derived: frozenset[str] = frozenset()

    @property
    def structs(self) -> tuple[Any, ...]:
        return self.family.Settings, GameRecipe if self.game else self.family.Recipe, RunSettings

    @property
    def settings(self) -> Any:
        return self._made(self.structs[0])

    @property
    def recipe(self) -> Any:
        return self._made(self.structs[1])

    @property
    def run(self) -> RunSettings:
        return self._made(RunSettings)

    def _made(self, struct: Any) -> Any:
        return struct(**{name: value for name, value in self.values.items() if name in struct.__struct_fields__})

    def with_defaults(self, values: Mapping[str, Any]) -> Plan:
        """With these values, except where the user set others."""
        free = {name: value for name, value in values.items() if name not in self.given}
        return replace(self, values=self.values | free, derived=self.derived.union(free))

    def fitted_to(self, corpus: Corpus) -> Plan:
        """With a vocabulary and enough steps to learn from, however few the dialogs are."""
        recipe, count = self.recipe, len(corpus)
        counts = [self.settings.min_count, *(n for rounds, n in MIN_COUNTS.items() if len(corpus.question) < rounds)]
        batch_size = min(recipe.batch_size, max(MIN_BATCH, count * recipe.epochs // MIN_STEPS))
        plan = self.with_defaults({"min_count": min(counts), "batch_size": batch_size})
        epochs = math.ceil(MIN_STEPS / math.ceil(count / plan.recipe.batch_size))
        return plan.with_defaults({"epochs": max(recipe.epochs, min(epochs, MAX_EPOCHS))})

    def resuming(self, saved: Progress) -> Plan:
        """With the values that the run began with, wherever they were worked out rather than asked for.

        That covers its whole recipe, since a later release may give its preset another.
        """
        names = self.derived | {"min_count", "batch_size"}
        kept = {name: value for name, value in saved.settings.items() if name in names}
        kind = self.structs[1]
        training = {name: value for name, value in saved.training.items() if name in kind.__struct_fields__}
        return self.with_defaults(asdict(msgspec.convert(training, kind)) | kept)

    def check_required(self) -> None:
        for name, value in self.settings.required().items():
            raise InputError(f"with {name} {self.values[name]}, this model would never read the question: use {value}")


def resolve(
    preset: str | None = None,
    small: bool = False,
    config: StrPath | None = None,
    init: BaseModel | None = None,
    model: BaseModel | None = None,
    **chosen: Any,
) -> Plan:
    """The preset, shrunk if ``small``, then the YAML file, then ``chosen``; each overrides those before it.

    A model to fine-tune (``init``) or to train as it is (``model``) fixes the architecture. Unless a preset is
    named, ``init`` also keeps its recipe, with a gentle schedule. The task "game" trains it by self-play.
    """
    in_file = {} if config is None else read_settings(config)
    task = chosen.get("task", in_file.get("task"))
    start = model if init is None else init
    if game := task == "game":
        if init is None or init.task != "guess":
            raise InputError('`task="game"` needs a questioner as `init`, trained for the task guess')
        task = in_file["task"] = chosen["task"] = "guess"
    if start is None:
        family, named = registry.find_preset(preset, task)
        values = {"task": task or family.tasks[0]} | named.values | (named.small if small else {})
    else:
        family = type(start)
        values = _recipe_for(start, preset, small, game, fine_tuning=init is not None) | asdict(start.settings)
    plan = Plan(family, values, frozenset(), game)
    given = _checked(in_file, config or "settings", plan) | _checked(chosen, "settings", plan)
    plan = replace(plan, values=values | given, given=frozenset(given))
    for name, reason in plan.settings.unused().items():
        if name in given:
            raise InputError(f"{name} would have no effect: {reason}")
    if start is None:
        # A preset's full size may be tuned again, and a stored run must still resume.
        sizes = {} if small else {name: values[name] for name in SIZES_AND_DROPOUT & values.keys()}
        return plan.with_defaults(sizes | plan.settings.required())
    _check_fits(start, given, _FREE_AFTER_INIT if init is not None else ())
    return plan if init is None else plan.with_defaults(asdict(plan.recipe))


def _recipe_for(start: BaseModel, preset: str | None, small: bool, game: bool, fine_tuning: bool) -> dict[str, Any]:
    presets = registry.presets_of(type(start))
    if preset is not None:
        if preset not in presets:
            raise InputError(f"the model to start from has the preset {start.name}, which is not of {preset}'s family")
        _check_fits(start, start.differences_from(preset), ())
    named = presets.get(preset or start.preset_name or "", registry.Preset())
    values = named.values | (named.small if small else {})
    if preset is None and start.recipe is not None:
        values = asdict(start.recipe)
    if fine_tuning and (preset is None or game):
        values = values | (GAME if game else FINE_TUNING) | {"clip_norm": values.get("clip_norm") or 5.0}
    return values


def _check_fits(start: BaseModel, wanted: Mapping[str, Any], free: tuple[str, ...]) -> None:
    for name, value in asdict(start.settings).items():
        if name not in free and wanted.get(name, value) != value:
            raise InputError(f"{name} is {wanted[name]}, but the model to start from has {value}")


def _checked(values: Mapping[str, Any], source: StrPath, plan: Plan) -> dict[str, Any]:
    types = {field.name: field.type for struct in plan.structs for field in msgspec.structs.fields(struct)}
    checked = {}
    for name, value in values.items():
        if name not in types:
            raise InputError.at(source, name, _why_unknown(name, list(types), plan))
        try:
            plain = value.item() if isinstance(value, np.generic) else value
            checked[name] = msgspec.convert(plain, types[name], strict=False)
        except msgspec.ValidationError as error:
            raise InputError.at(source, name, str(error)) from None
    return checked


def _why_unknown(name: str, known: list[str], plan: Plan) -> str:
    structs = [struct for other in registry.table("family").values() for struct in (other.Settings, other.Recipe)]
    if any(name in struct.__struct_fields__ for struct in (*structs, GameRecipe)):
        owner = "task game" if plan.game else f"family {registry.family_name(plan.family)}"
        return f"it would have no effect, since the {owner} does not use it. Its settings are {', '.join(known)}"
    close = difflib.get_close_matches(name, known, 1)
    hint = f"did you mean {close[0]}?" if close else f"the settings are {', '.join(known)}"
    return f"there is no such setting; {hint}"
