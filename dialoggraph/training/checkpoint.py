"""All that resuming needs, in one file, so that one rename replaces it whole."""

from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from dialoggraph.data.io.json_files import decode
from dialoggraph.data.io.tensor_files import checked_version, read_metadata, read_tensors, write_tensors
from dialoggraph.errors import InputError

FORMAT_VERSION = 2
CHECKPOINT = "checkpoint.safetensors"
History = list[dict[str, int | float]]


class Progress(msgspec.Struct):
    """Where a run stands. No random state is stored: each step's is derived from the seed and its number.

    Attributes:
        model, training: The model's settings and its recipe, by name.
        data: The objective's fingerprint.
        inputs: Digests of the other inputs, under the names that messages give them. Version 1 has none.
        tokenizer: The vocabulary, which version 1 fits again instead.
    """

    model: dict[str, Any] = {}
    training: dict[str, Any] = {}
    data: str = ""
    inputs: dict[str, str] = {}
    tokenizer: dict[str, Any] | None = None
    step: int = 0
    seconds: float = 0.0
    loss_sums: dict[str, float] = {}
    history: History = []
    format_version: int = FORMAT_VERSION

    @property
    def settings(self) -> dict[str, Any]:
        return self.model | self.training


def read_progress(path: Path) -> Progress:
    content = read_metadata(path).get("progress", "{}").encode()
    checked_version(content, FORMAT_VERSION, path)
    return decode(content, Progress, path)


def save_checkpoint(path: Path, progress: Progress, modules: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    tensors = {f"weights/{name}": tensor for name, tensor in modules.state_dict().items()}
    for name, parameter in modules.named_parameters():
        tensors |= {f"optimizer/{name}/{key}": value for key, value in optimizer.state.get(parameter, {}).items()}
    write_tensors(path, tensors, {"progress": msgspec.json.encode(progress).decode()})


def load_checkpoint(path: Path, wanted: Progress, modules: nn.Module, optimizer: torch.optim.Optimizer) -> Progress:
    """Restore ``modules`` and ``optimizer``, if the checkpoint is of the run that ``wanted`` describes."""
    saved = read_progress(path)
    check_same_settings(path, saved, wanted.settings)
    if saved.data != wanted.data:
        cause = "the run was started on other dialogs, other candidates or another kind of features"
        raise InputError.at(path, None, cause)
    for name, digest in wanted.inputs.items():
        if saved.inputs.get(name, digest) != digest:
            raise InputError.at(path, None, f"the run was started with other {name}: resume it as it began")
    tensors = read_tensors(path)

    def below(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

    try:
        modules.load_state_dict(below("weights/"))
    except RuntimeError as error:
        raise InputError.at(path, None, f"its weights do not fit: {str(error).splitlines()[1].strip()}") from None
    states = enumerate(below(f"optimizer/{name}/") for group in optimizer.param_groups for name in group["param_names"])
    optimizer.load_state_dict(optimizer.state_dict() | {"state": {row: state for row, state in states if state}})
    reached = {name: getattr(saved, name) for name in ("step", "seconds", "loss_sums", "history")}
    return msgspec.structs.replace(wanted, inputs=saved.inputs | wanted.inputs, **reached)


def check_same_settings(path: Path, saved: Progress, settings: dict[str, Any]) -> None:
    """Only the number of epochs may grow."""
    for name, value in msgspec.json.decode(msgspec.json.encode(settings)).items():
        was = saved.settings.get(name, value)
        if value != was and not (name == "epochs" and value > was):
            raise InputError.at(path, name, f"the run was started with {was}, not {value}: resume it as it began")
