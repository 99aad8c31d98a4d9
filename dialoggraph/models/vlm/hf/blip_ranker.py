"""BLIP-VQA alone as a ranker. It reads the photo and the question, and nothing of the dialog."""

import json
from typing import Any

import numpy as np

from dialoggraph import hub
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.ranker import Example
from dialoggraph.models.vlm.blip import Blip, Sight, as_prompt
from dialoggraph.models.vlm.hf.hub_ranker import PROPOSALS, HubRanker
from dialoggraph.models.vlm.hf.protocol import protocol_of

_FIXED = {"history": "none", "end_mark": True}


class BlipRanker(HubRanker):
    """Scores answers by BLIP's decoder, in fp32, with photos at the size that the model was published for.

    Args:
        backbone: A ``BlipForQuestionAnswering`` model.
        hardware: Where it runs, unless a call names other hardware.
        options: Fields of `Protocol`, of which only ``score`` can be chosen.
    """

    def __init__(self, backbone: hub.Backbone, hardware: Hardware, options: dict[str, Any]) -> None:
        super().__init__(backbone, hardware)
        # BLIP's own ranking of answers takes the sum.
        self._score = protocol_of({"score": "sum"} | options).score
        for name, value in options.items():
            if name != "score" and _FIXED.get(name) != value:
                raise InputError(f"`{name}` cannot be chosen for {self.name}, which reads only the photo and question")
        folder = hub.model_folder(backbone, needs=["preprocessor_config.json"])
        size = json.loads((folder / "preprocessor_config.json").read_bytes()).get("size", 384)
        self._photo_size = size["height"] if isinstance(size, dict) else size
        self._blip: Blip | None = None
        self._seen: tuple[str, Sight] | None = None

    @property
    def protocol(self) -> dict[str, Any]:
        """The model, and every choice that its scores depend on."""
        own = {"prompt": as_prompt("QUESTION"), "score": self._score, "photo_size": self._photo_size}
        return super().protocol | _FIXED | own | {"precision": "fp32"}

    def score_example(self, example: Example) -> np.ndarray:
        """Return each candidate's log-likelihood, or its mean over the word pieces and the end mark."""
        blip, sight = self._look(example)
        lengths = np.array([len(pieces) + 1 for pieces in blip.pieces(example.candidates)])
        self._check_length(blip, int(lengths.max()))
        # Sorted, so that no score depends on the order of the candidates.
        texts = sorted(set(example.candidates))
        (sums,) = blip.log_likelihoods(sight, [str(example.question)], [texts])
        scores = dict(zip(texts, sums.tolist(), strict=True))
        return np.array([scores[text] for text in example.candidates]) / (lengths if self._score == "mean" else 1)

    def _propose(self, example: Example) -> list[str]:
        blip, sight = self._look(example)
        (answers,), _ = blip.answers(sight, [str(example.question)], PROPOSALS)
        return list(dict.fromkeys(answer.text for answer in answers))

    def _look(self, example: Example) -> tuple[Blip, Sight]:
        digest = self._photo_digest(example)
        if self._blip is None or self._blip.device != self.hardware.device:
            self._blip = Blip(self.backbone, self._photo_size, self.hardware.device)
            self._blip.tokenizer.no_truncation()
            self._seen = None
        self._check_length(self._blip, len(self._blip.pieces([as_prompt(str(example.question))])[0]) + 2)
        if self._seen is None or self._seen[0] != digest:
            self._seen = digest, self._blip.look(example.photo)
        return self._blip, self._seen[1]

    def _check_length(self, blip: Blip, length: int) -> None:
        limit = blip.layers.text.get("max_position_embeddings", 512)
        if length > limit:
            raise InputError(f"a text takes {length:,} tokens, and the model reads at most {limit:,}; shorten it")
