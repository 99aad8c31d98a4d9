"""VGG-16 and VGG-19 with torchvision's ImageNet weights."""

import torch
from torch import Tensor
from torchvision.models import get_model, get_model_weights

from dialoggraph.vision.backbones import ImageEncoder, Prepare, map_to_regions
from dialoggraph.vision.names import BackboneName


def preprocessing(name: BackboneName) -> Prepare:
    """Return torchvision's preprocessing for these weights."""
    return get_model_weights(name.model)["IMAGENET1K_V1"].transforms()


def load(name: BackboneName, download: bool) -> ImageEncoder:
    """Build the network. Its weights are two fixed files with known hashes, so they may always be downloaded."""
    weights = get_model_weights(name.model)["IMAGENET1K_V1"]
    with torch.device("meta"):
        vgg = get_model(name.model)
    # torchvision's own loader would unpickle arbitrary objects.
    vgg.load_state_dict(weights.get_state_dict(check_hash=True, weights_only=True), assign=True)

    def pool5(pixels: Tensor) -> Tensor:
        return map_to_regions(vgg.features(pixels))

    if name.gives_regions:
        return ImageEncoder(vgg.features, preprocessing(name), pool5)
    del vgg.classifier[-1]  # the class scores; what is left ends in fc7 and its ReLU
    return ImageEncoder(vgg, preprocessing(name), vgg)
