"""A named backbone on a device: photos in, features out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module

import numpy as np
import torch
from torch import Tensor

from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.vision.backbones import Backbone
from dialoggraph.vision.images import Photo, open_image
from dialoggraph.vision.names import BackboneName

# Backbones scale the short side up to some 256 pixels, so a thin strip would grow to gigabytes.
MAX_ASPECT_RATIO = 200


@dataclass(frozen=True)
class Extractor:
    """Made by :func:`load_extractor`. ``name`` is canonical: it alone rebuilds this extractor."""

    name: str
    backbone: Backbone = field(repr=False)
    hardware: Hardware

    def __call__(self, images: Sequence[Photo]) -> np.ndarray:
        """Float32 features ``[N, D]`` or ``[N, R, D]``, not normalised, computed as one batch."""
        if isinstance(images, str) or not isinstance(images, Sequence) or not images:
            raise InputError("an extractor takes a list of one or more paths or PIL images")
        return self.encode([self.prepare(image) for image in images])

    def prepare(self, photo: Photo) -> Tensor:
        """The backbone's input ``[3, H, W]``."""
        image = open_image(photo)
        if max(image.size) > MAX_ASPECT_RATIO * min(image.size):
            raise InputError(f"{photo}: one side is more than {MAX_ASPECT_RATIO} times the other")
        return self.backbone.prepare(image)

    def encode(self, prepared: list[Tensor]) -> np.ndarray:
        """The features of ``N`` results of :meth:`prepare`."""
        with torch.inference_mode(), self.hardware.autocast():
            features = self.backbone.encode(torch.stack(prepared).to(self.hardware.device))
        return features.float().contiguous().cpu().numpy()


def load_extractor(name: str, device: str = "auto", precision: Precision = "fp32") -> Extractor:
    """Load a backbone such as ``vgg19:pool5``, ``timm/vgg16.tv_in1k`` or ``facebook/dinov2-small:regions``.

    Weights are downloaded on first use. No code that comes with a model is run.
    """
    parsed = BackboneName.parse(name)
    hardware = Hardware.choose(device, precision)
    try:
        library = import_module(f"dialoggraph.vision.backbones.from_{parsed.library}")
    except ModuleNotFoundError as error:
        raise InputError(f"backbone {name} needs {error.name}: install the `pretrained` extra") from None
    try:
        backbone = library.load(parsed)
    except Exception as error:  # the three libraries and the Hub client share no error type
        raise InputError(f"backbone {name} cannot be loaded: {error}") from error
    backbone.network.to(hardware.device).eval()
    return Extractor(str(parsed), backbone, hardware)
