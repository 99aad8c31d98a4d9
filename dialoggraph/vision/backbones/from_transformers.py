"""Image encoders of Hugging Face Transformers, and the image towers of CLIP-like models."""

import math

import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoImageProcessor, AutoModel

from dialoggraph.vision.backbones import Backbone, map_to_regions
from dialoggraph.vision.names import BackboneName


def load(name: BackboneName) -> Backbone:
    processor = AutoImageProcessor.from_pretrained(name.model, trust_remote_code=False)
    model, report = AutoModel.from_pretrained(
        name.model,
        trust_remote_code=False,
        use_safetensors=True,
        attn_implementation="eager",  # or else config.json could name a kernel to fetch from the Hub
        output_loading_info=True,
    )
    # Transformers fills missing weights with random ones. Classifiers such as ViT ship without a pooler.
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if not key.startswith("pooler.")]:
        raise ValueError(f"{len(needed)} of its weights are missing, such as {needed[0]}")
    tower = getattr(model, "vision_model", model)
    projection = getattr(model, "visual_projection", nn.Identity())

    def prepare(image: Image.Image) -> Tensor:
        return processor(images=image, return_tensors="pt")["pixel_values"][0]

    def pooled(pixels: Tensor) -> Tensor:
        output = tower(pixel_values=pixels)
        if missing:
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
    backbone = Backbone(network, prepare, regions if name.gives_regions else pooled)
    _check_suitable(backbone)
    return backbone


@torch.no_grad()
def _check_suitable(backbone: Backbone) -> None:
    """Any model can be named, so try it before it meets the user's photos."""
    photo = Image.radial_gradient("L").convert("RGB")
    wide, tall = (backbone.prepare(photo.resize(size)) for size in ((64, 32), (32, 64)))
    if wide.shape != tall.shape or wide.shape[-1] != wide.shape[-2]:
        raise ValueError("its preprocessing does not bring all photos to one square size")
    if not torch.allclose(backbone.encode(wide[None]), backbone.encode(wide[None]), atol=1e-3):
        raise ValueError("it gives different features for the same photo")
