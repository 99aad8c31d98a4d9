"""Image encoders of Hugging Face Transformers, and the image towers of CLIP-like models."""

import math

import torch
from PIL import Image
from torch import Tensor, nn

from dialoggraph import hub
from dialoggraph.vision.backbones import ImageEncoder, Prepare, map_to_regions
from dialoggraph.vision.names import BackboneName


def preprocessing(name: BackboneName, download: bool = False) -> Prepare:
    """Return the preprocessing that is published with the model."""
    processor = hub.load_processor(name.model, "AutoImageProcessor", download=download)
    return lambda image: processor(images=image, return_tensors="pt")["pixel_values"][0]


def load(name: BackboneName, download: bool) -> ImageEncoder:
    """Load the model, and keep its image tower."""
    model = hub.load_model(name.model, download=download)
    prepare = preprocessing(name, download)
    tower = getattr(model, "vision_model", model)
    projection = getattr(model, "visual_projection", nn.Identity())
    lacks_pooler = hasattr(model, "pooler") and model.pooler is None

    def pooled(pixels: Tensor) -> Tensor:
        output = tower(pixel_values=pixels)
        if lacks_pooler:
            return output.last_hidden_state[:, 0]
        if getattr(output, "pooler_output", None) is None:
            raise ValueError(f"it has no pooled vector; try {name.model}:regions")
        return projection(output.pooler_output.flatten(1))

    def regions(pixels: Tensor) -> Tensor:
        hidden = tower(pixel_values=pixels).last_hidden_state
        if hidden.ndim == 4:
            return map_to_regions(hidden)
        # Class and register tokens come before the square of patches.
        return hidden[:, -(math.isqrt(hidden.shape[1]) ** 2) :]

    network = nn.ModuleList([tower, projection]).float().eval()
    backbone = ImageEncoder(network, prepare, regions if name.gives_regions else pooled)
    _check_suitable(backbone)
    return backbone


@torch.no_grad()
def _check_suitable(backbone: ImageEncoder) -> None:
    """Any model can be named, so try it before it meets the user's photos."""
    photo = Image.radial_gradient("L").convert("RGB")
    wide, tall = (backbone.prepare(photo.resize(size)) for size in ((64, 32), (32, 64)))
    if wide.shape != tall.shape or wide.shape[-1] != wide.shape[-2]:
        raise ValueError("its preprocessing does not bring all photos to one square size")
    if not torch.allclose(backbone.encode(wide[None]), backbone.encode(wide[None]), atol=1e-3):
        raise ValueError("it gives different features for the same photo")
