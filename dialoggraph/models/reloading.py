"""Building a model again from what its folder holds, and refusing to save one that would come back changed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from dialoggraph.errors import InputError
from dialoggraph.models import registry

if TYPE_CHECKING:
    from dialoggraph.models.base import BaseModel


def skeleton[Built: nn.Module](build: Callable[[], Built]) -> Built:
    """What ``build`` makes, without the time and memory for weights where they will all be loaded anyway."""
    with torch.random.fork_rng(devices=[]):
        try:
            with torch.device("meta"):
                model = build()
            if not any(tensor.is_meta for tensor in _unsaved_tensors(model).values()):
                return model
        except RuntimeError, NotImplementedError, TypeError:  # a user's constructor may read its tensors' values
            pass
        return build()


def check_reloadable(model: BaseModel) -> str:
    """The name of the model's family, once loading is known to give the same modules."""
    family = registry.family_name(type(model))
    if family is None:
        cause = 'its class is not registered: put @dialoggraph.register("name") above it'
        raise InputError(f"this {type(model).__name__} could not be loaded again, since {cause}")
    twin = skeleton(lambda: type(model)(model.settings, model.tokenizer, model.image_input, **model.backbones))
    own, rebuilt = _outline(model), _outline(twin)
    for part in own | rebuilt:
        if own.get(part) != rebuilt.get(part):
            raise InputError(
                f"the model could not be loaded again: its {part} is {own.get(part, 'absent')}, but its settings would "
                f"make that {rebuilt.get(part, 'absent')}. Register your module, and name it in the settings"
            )
    unsaved = _unsaved_tensors(model)
    for name, tensor in _unsaved_tensors(twin).items():
        if name in unsaved and not torch.equal(tensor.cpu(), unsaved[name].cpu()):
            raise InputError(f"the model could not be loaded again: its tensor {name} is not saved. Make it a buffer")
    return family


def _outline(model: nn.Module) -> dict[str, Any]:
    outline: dict[str, Any] = {}
    for name, module in model.named_modules():
        # A notebook may have defined the class anew since, so its name has to do.
        outline[name or "class"] = type(module).__qualname__
        if type(module).__module__.startswith("dialoggraph.nn."):
            numbers = {key: value for key, value in vars(module).items() if type(value) is int and key[0] != "_"}
            outline |= {f"{name}.{key}": value for key, value in numbers.items()}
    return outline | {name: list(tensor.shape) for name, tensor in model.state_dict().items()}


def _unsaved_tensors(model: nn.Module) -> dict[str, Tensor]:
    saved = model.state_dict()
    tensors = {name: buffer for name, buffer in model.named_buffers() if name not in saved}
    for name, module in model.named_modules():
        tensors |= {f"{name}.{key}": value for key, value in vars(module).items() if isinstance(value, Tensor)}
    return tensors
