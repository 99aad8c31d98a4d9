"""timm's models, with the weights that it publishes on the Hugging Face Hub."""

from typing import Any

import timm
from huggingface_hub import hf_hub_download
from torch import Tensor

from dialoggraph.vision.backbones import Backbone, map_to_regions
from dialoggraph.vision.names import BackboneName


def load(name: BackboneName) -> Backbone:
    # Left to itself, timm falls back to pickled weights.
    weights = {"file": hf_hub_download(name.model, "model.safetensors"), "custom_load": False}
    network: Any = timm.create_model(name.model.removeprefix("timm/"), pretrained=True, pretrained_cfg_overlay=weights)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))

    def pooled(pixels: Tensor) -> Tensor:
        return network.forward_head(network.forward_features(pixels), pre_logits=True)

    def regions(pixels: Tensor) -> Tensor:
        hidden = network.forward_features(pixels)
        if hidden.ndim == 3:
            return hidden[:, getattr(network, "num_prefix_tokens", 0) :]
        channels_last = getattr(network, "output_fmt", None) == "NHWC"
        return hidden.flatten(1, 2) if channels_last else map_to_regions(hidden)

    return Backbone(network, prepare, regions if name.gives_regions else pooled)
