"""The names of backbones: ``MODEL:OUTPUT`` says all that is needed to rebuild an extractor."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dialoggraph.errors import InputError
from dialoggraph.hub import OWN_BACKBONES

Library = Literal["torchvision", "timm", "transformers"]

# The first output is the default.
OUTPUTS: dict[Library, tuple[str, ...]] = {
    "torchvision": ("pool5", "fc7"),
    "timm": ("pooled", "regions"),
    "transformers": ("pooled", "regions"),
}


@dataclass(frozen=True)
class BackboneName:
    """The parts of a name: which library loads the model, the model, and which of its outputs is wanted."""

    library: Library
    model: str
    output: str

    @classmethod
    def parse(cls, name: str) -> BackboneName:
        """Read a name without loading anything. ``str`` gives its canonical form.

        >>> [str(BackboneName.parse(name)) for name in ("vgg19", "facebook/dinov2-small")]
        ['vgg19:pool5', 'facebook/dinov2-small:pooled']
        """
        ending = re.search(r":(\w*)$", name)
        library, model = _locate(name[: ending.start()] if ending else name)
        outputs = OUTPUTS[library]
        output = ending[1] if ending else outputs[0]
        if output not in outputs:
            raise InputError(f"backbone {name}: the output after the colon must be {' or '.join(outputs)}")
        return cls(library, model, output)

    @property
    def gives_regions(self) -> bool:
        """Whether the output is a grid of regions, and not one vector."""
        return self.output in ("pool5", "regions")

    def may_fetch(self, asked: bool) -> bool:
        """Whether the model may be downloaded: the user asked for it, or the built-in models use it too."""
        return asked or self.model in OWN_BACKBONES

    def __str__(self) -> str:
        return f"{self.model}:{self.output}"


def same_backbone(first: str, second: str) -> bool:
    """Whether two names mean one extractor. A name that is no backbone's equals only itself.

    >>> same_backbone("vgg19", "vgg19:pool5"), same_backbone("vgg19", "my detector")
    (True, False)
    """
    try:
        return first == second or BackboneName.parse(first) == BackboneName.parse(second)
    except InputError:
        return False


def _locate(model: str) -> tuple[Library, str]:
    if model in ("vgg16", "vgg19"):
        return "torchvision", model
    if re.fullmatch(r"timm/[\w.-]+", model):
        if "." not in model:
            raise InputError(f"backbone {model}: add the tag of its weights, as in timm/vgg16.tv_in1k")
        return "timm", model
    if model and Path(model, "config.json").is_file():
        return "transformers", str(Path(model).resolve())
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", model):
        return "transformers", model
    raise InputError(
        f"unknown backbone {model!r}: give vgg19, vgg16, timm/MODEL.TAG, a Hugging Face model as OWNER/MODEL,"
        " or a folder with its config.json"
    )
