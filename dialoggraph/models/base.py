"""What every kind of model has: settings, a tokenizer, the features that it knows, and a folder."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.features import Features
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models import folder
from dialoggraph.models.settings import ImageInput, ModelSettings
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.vision.names import same_backbone


class Stored(nn.Module):
    settings: ModelSettings
    tokenizer: Tokenizer
    image_input: ImageInput | None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def pretrained_encoder(self) -> SentenceEncoder | None:
        return next((module for module in self.modules() if isinstance(module, SentenceEncoder)), None)

    def save(self, path: StrPath) -> None:
        if self.pretrained_encoder is not None:
            folder.write_sentence_encoder(path, self.pretrained_encoder)
        folder.write(path, folder.Config(folder.FORMAT_VERSION, self.settings, self.image_input), self.tokenizer, self)

    def checked_features(self, features: Features | None, needed_for: str) -> Features | None:
        """The features, once they are known to be of this model's kind; None for a text-only model."""
        known = self.image_input
        if known is None:
            return None
        if features is None:
            raise InputError(f"the model needs image features, {known.width} wide, for {needed_for}")
        if features.width != known.width:
            cause = f"the features are {features.width} wide, but the model was trained on a width of {known.width}"
            raise InputError.at(features.source, None, cause)
        if features.extractor and known.extractor and not same_backbone(features.extractor, known.extractor):
            cause = f"the features come from {features.extractor}, but the model's extractor is {known.extractor}"
            raise InputError.at(features.source, None, cause)
        return features

    @contextmanager
    def evaluating(self, hardware: Hardware | None = None) -> Iterator[Hardware]:
        """Eval mode on the given hardware, or in fp32 in place; afterwards the mode and the place that it had."""
        home, was_training = self.device, self.training
        hardware = hardware or Hardware(home, bf16=False)
        try:
            self.to(hardware.device).eval()
            with torch.no_grad(), hardware.autocast():
                yield hardware
        finally:
            self.to(home).train(was_training)


def pretrained_for(settings: ModelSettings) -> SentenceEncoder | None:
    """The sentence encoder that a new model starts from."""
    return None if settings.pretrained is None else SentenceEncoder.pretrained(settings.pretrained, settings.fine_tune)
