"""timm's models, with the weights that it publishes on the Hugging Face Hub."""

from typing import Any

import timm
from torch import Tensor

from dialoggraph import hub
from dialoggraph.vision.backbones import ImageEncoder, Prepare, map_to_regions
from dialoggraph.vision.names import BackboneName


def preprocessing(name: BackboneName) -> Prepare:
    """Return the preprocessing that timm lists for these weights."""
    listed: Any = timm.get_pretrained_cfg(name.model.removeprefix("timm/"), allow_unregistered=False)
    return timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=listed.to_dict()))


def load(name: BackboneName, download: bool) -> ImageEncoder:
    """Build the network, and give it the weights from the Hub."""
    prepare = preprocessing(name)
    folder = hub.model_folder(name.model, download=download)
    # Left to itself, timm falls back to pickled weights.
    weights = {"file": str(folder / "model.safetensors"), "custom_load": False}
    network: Any = timm.create_model(name.model.removeprefix("timm/"), pretrained=True, pretrained_cfg_overlay=weights)

    def pooled(pixels: Tensor) -> Tensor:
        return network.forward_head(network.forward_features(pixels), pre_logits=True)

    def regions(pixels: Tensor) -> Tensor:
        hidden = network.forward_features(pixels)
        if hidden.ndim == 3:
            return hidden[:, getattr(network, "num_prefix_tokens", 0) :]
        channels_last = getattr(network, "output_fmt", None) == "NHWC"
        return hidden.flatten(1, 2) if channels_last else map_to_regions(hidden)

    return ImageEncoder(network, prepare, regions if name.gives_regions else pooled)
