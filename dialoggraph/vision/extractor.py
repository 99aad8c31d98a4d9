"""A named backbone on a device: photos in, features out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

from dialoggraph.data.images.decoding import Photo, open_image
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.vision.backbones import ImageEncoder, Prepare
from dialoggraph.vision.names import BackboneName

# Backbones scale the short side up to some 256 pixels, so a thin strip would grow to gigabytes.
MAX_ASPECT_RATIO = 200


@dataclass(frozen=True)
class Extractor:
    """Made by :func:`load_extractor`. ``name`` is canonical: it alone rebuilds this extractor."""

    name: str
    backbone: ImageEncoder = field(repr=False)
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


def load_extractor(
    name: str, device: str = "auto", precision: Precision = "fp32", *, download: bool = True
) -> Extractor:
    """Load a backbone. No code that comes with a model is run.

    Args:
        name: Such as ``vgg19:pool5``, ``timm/vgg16.tv_in1k`` or ``facebook/dinov2-small:regions``.
        device: ``auto``, ``cpu``, ``cuda`` or ``cuda:N``.
        precision: ``fp32``, ``bf16``, or ``auto`` for bf16 where the hardware has it.
        download: Whether weights are downloaded on first use. Pass False for a name that was read from a file.
            Then only VGG and the backbones of the built-in models are.
    """
    parsed = BackboneName.parse(name)
    hardware = Hardware.choose(device, precision)
    with _library(parsed) as library:
        backbone = library.load(parsed, parsed.may_fetch(download))
    backbone.network.to(hardware.device).eval()
    return Extractor(str(parsed), backbone, hardware)


def load_preprocessing(name: str) -> Prepare:
    """Return a backbone's function from an RGB image to ``[3, H, W]``. No weights are read, and nothing is fetched."""
    parsed = BackboneName.parse(name)
    with _library(parsed) as library:
        return library.preprocessing(parsed)


@contextmanager
def _library(name: BackboneName) -> Iterator[ModuleType]:
    try:
        library = import_module(f"dialoggraph.vision.backbones.from_{name.library}")
    except ModuleNotFoundError as error:
        raise InputError(f"backbone {name} needs {error.name}: install the `pretrained` extra") from None
    try:
        yield library
    except InputError as error:
        raise InputError(f"backbone {error}") from error
    except Exception as error:  # the three libraries share no error type
        raise InputError(f"backbone {name} cannot be loaded: {error}") from error
