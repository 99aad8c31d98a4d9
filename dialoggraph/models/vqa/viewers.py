"""The frozen VQA model as the graph ranker holds it: by reference, loaded when a photo first needs it."""

from collections.abc import Sequence
from typing import Any

import msgspec
import torch
from torch import nn

from dialoggraph import hub
from dialoggraph.data.images.decoding import Photo, open_image
from dialoggraph.data.images.photos import photo_digest
from dialoggraph.models.settings import Size
from dialoggraph.models.vlm.blip import Answer, Blip, Evidence, Sight, as_prompt


class VqaReference(msgspec.Struct, frozen=True):
    """What a model folder stores of the VQA model: its ``backbone``, and the ``size`` of its states."""

    backbone: hub.Backbone
    size: Size

    @classmethod
    def named(cls, name: str) -> VqaReference:
        """Refer to the present files of ``OWNER/NAME`` or of a folder."""
        blip = Blip(name)
        return cls(blip.backbone, blip.layers.text["hidden_size"])


class FrozenVqa(nn.Module):
    """A reference to the VQA model. It adds nothing to a state dict, and copies share the loaded weights.

    Args:
        reference: Which model it is.
    """

    def __init__(self, reference: VqaReference) -> None:
        super().__init__()
        self.reference = reference
        self._loaded: dict[tuple[int, torch.device], Blip] = {}

    def loaded(self, photo_size: int, device: torch.device) -> Blip:
        """Return the model, which is downloaded if this computer lacks it."""
        if (photo_size, device) not in self._loaded:
            self._loaded[photo_size, device] = Blip(self.reference.backbone, photo_size, device)
        return self._loaded[photo_size, device]

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_loaded": {}}


class LiveViewer:
    """`Blip` for one photo at a time. It remembers that photo and its questions, and writes nothing to disk.

    Args:
        blip: The model.
    """

    def __init__(self, blip: Blip) -> None:
        self.blip = blip
        self._digest = ""
        self._sight: Sight = []
        self._evidence: dict[str, Evidence] = {}

    def look(self, photo: Photo) -> Sight:
        """Return `Blip.look`."""
        if (digest := photo_digest(photo)) != self._digest:
            self._sight = self.blip.look(open_image(photo, self.blip.photo_size))
            self._digest = digest
            self._evidence.clear()
        return self._sight

    def answers(self, photo: Photo, question: str, width: int) -> list[Answer]:
        """Return `Blip.answers` for one question, whose `evidence` then costs nothing."""
        answers, evidence = self.blip.answers(self.look(photo), [question], width)
        self._evidence[as_prompt(question)] = evidence
        return answers[0]

    def evidence(self, photo: Photo, questions: Sequence[str]) -> Evidence:
        """Return `Blip.evidence`, on the CPU."""
        sight = self.look(photo)
        prompts = [as_prompt(question) for question in questions]
        for prompt in set(prompts) - self._evidence.keys():
            self._evidence[prompt] = self.blip.evidence(sight, [prompt])
        return Evidence(*(part.cpu() for part in Evidence.join([self._evidence[prompt] for prompt in prompts])))
