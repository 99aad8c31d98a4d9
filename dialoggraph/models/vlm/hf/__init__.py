"""Pretrained models of the Hugging Face Hub as rankers, named ``hf:OWNER/NAME``."""

import json
from typing import Any

from dialoggraph import hub
from dialoggraph.hardware import Hardware
from dialoggraph.models.vlm.blip import ARCHITECTURE
from dialoggraph.models.vlm.hf.blip_ranker import BlipRanker
from dialoggraph.models.vlm.hf.hub_ranker import HubRanker
from dialoggraph.models.vlm.hf.language_ranker import LanguageRanker


def open_ranker(name: str, device: str = "auto", **protocol: Any) -> HubRanker:
    """Open a model by its name on the Hub or its folder. Its weights are read when it first scores.

    Args:
        name: What follows ``hf:``.
        device: Where the model runs, unless a call names other hardware.
        protocol: The fields of `Protocol` that differ from the defaults.
    """
    hardware = Hardware.choose(device, "fp32")
    backbone = hub.reference(name)
    config = json.loads((hub.model_folder(backbone) / "config.json").read_bytes())
    kind = BlipRanker if config.get("architectures") == [ARCHITECTURE] else LanguageRanker
    return kind(backbone, hardware, protocol)
