"""From a folder, or whatever else names a model, to the model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Task
from dialoggraph.data.io.json_files import decode, read_json_bytes
from dialoggraph.data.io.tensor_files import checked_version, read_metadata, read_tensors
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models import folder, registry
from dialoggraph.models.base import BaseModel
from dialoggraph.models.ensemble import Ensemble
from dialoggraph.models.folder import family_of_version_1
from dialoggraph.models.function_ranker import FunctionRanker, ScoringFunction
from dialoggraph.models.guesser import Guesser
from dialoggraph.models.ranker import Ranker
from dialoggraph.models.reloading import skeleton
from dialoggraph.models.settings import ImageInput
from dialoggraph.training.checkpoint import CHECKPOINT, read_progress

BUILT_IN = Path(__file__).parent / "builtin"
ModelSource = Ranker | BaseModel | StrPath | Sequence[Ranker | BaseModel | StrPath] | ScoringFunction


def load(path: StrPath | Sequence[StrPath], device: str = "auto", **protocol: Any) -> Ranker | Guesser:
    """Open a model. Nothing that its folder names is imported or run.

    Args:
        path: A model folder, a built-in model such as ``builtin:answer``, a model of the Hugging Face Hub as
            ``hf:OWNER/NAME``, or a list of them for an ensemble.
        device: "auto" for a GPU if there is one, "cpu", "cuda" or "cuda:N".
        protocol: How an ``hf:`` model is asked: ``prompt``, ``instruction``, ``sentences``, ``history``,
            ``history_model``, ``score``, ``end_mark`` and ``tiles``.

    Returns:
        A `Ranker` for the tasks "answer" and "question", and a `Guesser` for the task "guess".
    """
    names = [path] if isinstance(path, str | os.PathLike) else path
    if protocol and not any(map(_is_on_hub, names)):
        raise InputError(f"`{next(iter(protocol))}` applies only to a model that is named hf:OWNER/NAME")
    if _is_on_hub(path):
        from dialoggraph.models.vlm.hf import open_ranker

        return open_ranker(str(path).removeprefix("hf:"), device, **protocol)
    if isinstance(path, str | os.PathLike):
        return as_model(read_model(path).to(Hardware.choose(device).device))
    return Ensemble([as_ranker(load(member, device, **protocol if _is_on_hub(member) else {})) for member in path])


def _is_on_hub(name: object) -> bool:
    return isinstance(name, str) and name.startswith("hf:")


def model_folder(name: StrPath) -> Path:
    """The folder that ``name`` stands for, which is itself unless it starts with ``builtin:``."""
    if not (isinstance(name, str) and name.startswith("builtin:")):
        return Path(name)
    known = {f"builtin:{config.parent.name}": config.parent for config in sorted(BUILT_IN.glob(f"*/{folder.CONFIG}"))}
    if name not in known:
        raise InputError.at(name, None, f"there is no such model; those built in are {', '.join(known)}")
    return known[name]


def read_model(name: StrPath) -> BaseModel:
    """Open a model folder on the CPU, as the class of its family."""
    if _is_on_hub(name):
        raise InputError.at(name, None, "such a model can rank answers, but this needs a model folder")
    path = model_folder(name)
    file = path / folder.CONFIG
    if not file.exists():
        cause = f"it is not a model folder: it has no {folder.CONFIG}" if path.exists() else "no such model folder"
        if seed := min(path.glob("seed-*"), default=None):
            cause = f"it holds a model for each seed: name one, such as {seed}, or give this folder to `table`"
        raise InputError.at(path, None, cause)
    content = read_json_bytes(file)
    checked_version(content, folder.FORMAT_VERSION, file)
    config: folder.Config = decode(content, folder.Config, file)
    tokenizer = Tokenizer.load(path / folder.TOKENIZER)
    try:
        family = registry.find("family", config.family or family_of_version_1(config.settings))
        values = config.settings if config.family else _own(config.settings, family.Settings)
        settings = msgspec.convert(values, family.Settings)
        image = msgspec.convert(config.image, ImageInput | None)
        backbones = family.read_backbones(path, settings)
        model: BaseModel = skeleton(lambda: family(settings, tokenizer, image, **backbones))
    except (InputError, msgspec.ValidationError) as error:
        raise InputError.at(file, None, str(error)) from None
    _read_weights(path, model)
    model.source = path
    model.recipe = _read_recipe(path, family, config)
    return model.eval()


def _own(values: dict[str, Any], struct: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in struct.__struct_fields__}


def _read_weights(path: Path, model: BaseModel) -> None:
    file = path / folder.WEIGHTS
    model.weights_stamps.add(folder.weights_stamp(path))
    tensors = {name: t.float() if t.is_floating_point() else t for name, t in read_tensors(file).items()}
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise InputError.at(file, name, "it holds NaN or infinite weights")
    try:
        model.load_state_dict(tensors, strict=True, assign=any(tensor.is_meta for tensor in model.parameters()))
    except RuntimeError as error:
        cause = f"the weights do not fit {folder.CONFIG} and {folder.TOKENIZER}: {str(error).splitlines()[1].strip()}"
        raise InputError.at(file, None, cause) from None
    if read_metadata(file).get("tokenizer", model.tokenizer.digest) != model.tokenizer.digest:
        raise InputError.at(path / folder.TOKENIZER, None, f"it is not the vocabulary that {folder.WEIGHTS} has")


def _read_recipe(path: Path, family: type[BaseModel], config: folder.Config) -> Any:
    if (path / folder.RECIPE).exists():
        values = decode(read_json_bytes(path / folder.RECIPE), dict[str, Any], path / folder.RECIPE)
    elif config.format_version == 1 and (path / CHECKPOINT).exists():
        try:
            values = read_progress(path / CHECKPOINT).training
        except InputError:  # the model is whole without it
            return None
    else:
        return None
    try:
        return msgspec.convert(_own(values, family.Recipe), family.Recipe)
    except msgspec.ValidationError as error:
        raise InputError.at(path / folder.RECIPE, None, str(error)) from None


def as_model(source: ModelSource, task: Task | None = None) -> Ranker | Guesser:
    """Open whatever a function was given as its model, and check that it is for ``task`` if that is given."""
    model: Ranker | Guesser
    if isinstance(source, Ranker | Guesser):
        model = source
    elif isinstance(source, str | os.PathLike):
        model = load(source, "cpu")
    elif isinstance(source, BaseModel) or not (callable(source) or isinstance(source, Sequence)):
        raise InputError(f"a {type(source).__name__} ranks neither texts nor images")
    elif callable(source):
        model = FunctionRanker(source, task or "answer")
    elif len(source) == 1:
        model = as_model(source[0], task)
    else:
        model = Ensemble([as_ranker(member, task) for member in source])
    if task not in (None, model.task):
        raise InputError(f"the model is for the {model.task} task, not the {task} task")
    return model


def as_ranker(source: ModelSource, task: Task | None = None) -> Ranker:
    """As `as_model`, for a model that must rank texts."""
    model = as_model(source, task)
    if not isinstance(model, Ranker):
        raise InputError("this needs a model that ranks texts: one that guesses images cannot be in an ensemble")
    return model
