"""How well a VQA model, looking at a photo, agrees with what was said about it."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from dialoggraph import hub
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.images.decoding import Photo
from dialoggraph.data.text.normalise import normalise
from dialoggraph.errors import InputError
from dialoggraph.models.finder.wording import verdict
from dialoggraph.models.vlm.blip import Blip
from dialoggraph.models.vlm.blip_cache import BlipCache

KINDS = ("caption", "yes", "no", "other")
# Added to each probability, so that one mistake of the model or of the speaker does not rule a photo out.
NOISE = 0.03
# The photos in doubt are the best few, as far as their log-probability is within the margin of the best one's.
MOST_PHOTOS = 5
MARGIN = 3.5
_EMPTY_WORDS = frozenset("a an the it is are i and of in on to he she they looks like there".split())

log = logging.getLogger(__name__)


class SecondLook:
    """Puts a dialog's questions to BLIP-VQA, and compares its answers with the dialog's.

    Args:
        backbone: The VQA model. It is loaded when the first photo is looked at.
        weights: The factor on each part of `agreement`.
        device: Where it runs.
    """

    def __init__(self, backbone: hub.Source, weights: Sequence[float], device: torch.device) -> None:
        self._backbone = backbone
        self._weights = torch.tensor(weights)
        self._device = device

    def __call__(self, scores: Tensor, dialog: Dialog, photo_of: Callable[[int], Photo]) -> Tensor:
        """Return ``[N]`` ``scores`` in which the photos in doubt are rescored. They stay ahead of all others.

        Args:
            scores: The photos' log-probabilities, up to a constant.
            dialog: What was said.
            photo_of: Gives the photo of a row.
        """
        looks = {}
        for row in in_doubt(scores):
            # A model that cannot be loaded is an error. A photo that was deleted meanwhile is not.
            _ = self._model
            try:
                looks[row] = self.agreement(photo_of(row), dialog)
            except InputError as error:
                log.warning("No second look at %s", error)
        if not looks:
            return scores
        rows = list(looks)
        agreement = torch.stack(list(looks.values()))
        rescored = scores[rows] + (agreement @ self._weights).to(scores.device)
        result = scores.clone()
        result[rows] = rescored - rescored.min() + scores[rows].min()
        return result

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_model"}

    @cached_property
    def _model(self) -> BlipCache:
        return BlipCache(Blip(self._backbone, device=self._device))

    def agreement(self, photo: Photo, dialog: Dialog) -> Tensor:
        """Return ``[4]`` sums of the answers' log-probabilities, one for each of `KINDS`.

        The caption, and any remark without a question, is put as a question to which the answer should be yes.
        """
        lines = _lines(dialog)
        sums = torch.zeros(len(KINDS))
        if not lines:
            return sums
        evidence = self._model.evidence(photo, [question for _, question, _ in lines])
        for (kind, _, answer), pieces, log_probs in zip(lines, evidence.pieces, evidence.log_probs, strict=True):
            said = torch.isin(pieces, self._first_pieces(answer))
            sums[KINDS.index(kind)] += (log_probs.exp()[said].sum() + NOISE).log()
        return sums

    def _first_pieces(self, words: Sequence[str]) -> Tensor:
        return torch.tensor([pieces[0] for pieces in self._model.blip.pieces(words) if pieces], dtype=torch.long)


def in_doubt(scores: Tensor) -> list[int]:
    """Return the rows of ``scores`` ``[N]`` that are worth a second look, best first; none if one is far ahead."""
    best, rows = scores.topk(min(MOST_PHOTOS, len(scores)))
    close = rows[best >= best[:1] - MARGIN].tolist()
    return close if len(close) > 1 else []


def _lines(dialog: Dialog) -> list[tuple[str, str, list[str]]]:
    """For each line that says something: its kind, a question, and the words with which an answer may start."""
    lines = []
    for question, answer in [("", dialog.caption), *dialog.history]:
        kind = verdict(answer)
        if not question.strip():
            lines += [("caption", f"is this {answer}", ["yes"])] if normalise(answer) else []
        elif kind == "other":
            # The model writes small numbers as digits, and `normalise` spells them out.
            words = {*normalise(answer), *(str(n) for n in range(11) if normalise(str(n))[0] in normalise(answer))}
            lines.append((kind, question, sorted(words - _EMPTY_WORDS)))
        elif kind != "unknown":
            lines.append((kind, question, ["yes"] if kind == "yes" else ["no", "0", "none", "nothing"]))
    return lines
