"""All that resuming needs, in one file, so that one rename replaces it whole."""

from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from dialoggraph.data.io.json_files import decode
from dialoggraph.errors import InputError
from dialoggraph.models.folder import Versioned, check_version, read_tensors, write_tensors
from dialoggraph.models.settings import ModelSettings
from dialoggraph.training.recipes import TrainingSettings

FORMAT_VERSION = 1
CHECKPOINT = "checkpoint.safetensors"


class Progress(Versioned):
    """Where a run stands. No random state is stored: each step's is derived from the seed and its number."""

    model: ModelSettings
    training: TrainingSettings
    data: str
    step: int = 0
    seconds: float = 0.0
    loss_sums: dict[str, float] = {}  # noqa: RUF012 - msgspec copies it
    history: list[dict[str, int | float]] = []  # noqa: RUF012


def save_checkpoint(path: Path, progress: Progress, modules: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    tensors = {f"weights/{name}": tensor for name, tensor in modules.state_dict().items()}
    for name, parameter in modules.named_parameters():
        tensors |= {f"optimizer/{name}/{key}": value for key, value in optimizer.state.get(parameter, {}).items()}
    write_tensors(path, tensors, {"progress": msgspec.json.encode(progress).decode()})


def load_checkpoint(path: Path, wanted: Progress, modules: nn.Module, optimizer: torch.optim.Optimizer) -> Progress:
    """Restore ``modules`` and ``optimizer``, if the checkpoint is of the run that ``wanted`` describes."""
    tensors, metadata = read_tensors(path)
    content = metadata.get("progress", "{}").encode()
    check_version(content, FORMAT_VERSION, path)
    progress: Progress = decode(content, Progress, path)
    _check_same_run(path, progress, wanted)
    progress.training = wanted.training

    def below(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

    try:
        modules.load_state_dict(below("weights/"))
    except RuntimeError as error:
        raise InputError.at(path, None, f"its weights do not fit: {str(error).splitlines()[1].strip()}") from None
    states = enumerate(below(f"optimizer/{name}/") for group in optimizer.param_groups for name in group["param_names"])
    optimizer.load_state_dict(optimizer.state_dict() | {"state": {row: state for row, state in states if state}})
    return progress


def _check_same_run(path: Path, saved: Progress, wanted: Progress) -> None:
    def settings(progress: Progress) -> dict[str, Any]:
        return msgspec.structs.asdict(progress.model) | msgspec.structs.asdict(progress.training)

    for name, value in settings(wanted).items():
        was = settings(saved)[name]
        if value != was and not (name == "epochs" and value > was):
            raise InputError.at(path, name, f"the run was started with {was}, not {value}: resume it as it began")
    if saved.data != wanted.data:
        raise InputError.at(
            path, None, "the run was started on other dialogs, other candidates or another kind of features"
        )
