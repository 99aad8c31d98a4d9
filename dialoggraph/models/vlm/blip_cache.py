"""What BLIP made of a photo, kept on disk by the photo's content, so that a long encoding is done only once."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dialoggraph.atomic import replacing
from dialoggraph.data.cache import cache_folder
from dialoggraph.data.images.decoding import Photo, open_image
from dialoggraph.data.images.photos import photo_digest
from dialoggraph.models.vlm.blip import Answer, Blip, Evidence, Sight, as_prompt

# Raise this when a change to the code changes the numbers.
VERSION = 1
# A photo's states take 0.4 MB, twenty times its evidence, and only spare work on questions that come later.
MAX_PHOTO_STATES = 5000

log = logging.getLogger(__name__)


class BlipCache:
    """`Blip` with a memory on disk. Each photo has its own files, so an interrupted run loses one photo's work.

    Args:
        blip: The model.
    """

    def __init__(self, blip: Blip) -> None:
        self.blip = blip
        key = sha256(f"{VERSION} {blip.backbone.digest} {blip.photo_size}".encode()).hexdigest()
        self.folder = cache_folder() / f"blip-{key[:16]}"
        self._kept_states = sum(1 for _ in self.folder.glob("states/*.npz"))
        self._writable = True

    def evidence(self, photo: Photo, questions: Sequence[str]) -> Evidence:
        """Return `Blip.evidence`, on the CPU, and compute only what no earlier call has."""
        digest = photo_digest(photo)
        path = self.folder / "evidence" / f"{digest}.npz"
        prompts = [as_prompt(question) for question in questions]
        known = _read(path)
        if new := sorted(set(prompts).difference(known["questions"].tolist() if known else ())):
            pieces, log_probs, state = (part.cpu() for part in self.blip.evidence(self._sight(photo, digest), new))
            made: dict[str, Any] = {"questions": new, **Evidence(pieces.int(), log_probs, state.half())._asdict()}
            known = {name: np.concatenate([known[name], part] if known else [part]) for name, part in made.items()}
            self._write(path, known)
        row_of = {question: row for row, question in enumerate(known["questions"].tolist())}
        rows = [row_of[prompt] for prompt in prompts]
        return Evidence(*(torch.from_numpy(known[name][rows]) for name in Evidence._fields))

    def answers(self, photo: Photo, question: str, width: int) -> list[Answer]:
        """Return `Blip.answers` for one question. They are not stored."""
        return self.blip.answers(self.look(photo), [question], width)[0][0]

    def look(self, photo: Photo) -> Sight:
        """Return `Blip.look`, from the photo's stored states if there are any."""
        return self._sight(photo, photo_digest(photo))

    def _sight(self, photo: Photo, digest: str) -> Sight:
        path = self.folder / "states" / f"{digest}.npz"
        if known := _read(path):
            return self.blip.sight(torch.from_numpy(known["states"]))
        # Rounded before use, so that the first run gives the same numbers as later ones.
        states: Tensor = self.blip.photo_states(open_image(photo, self.blip.photo_size)).half()
        if self._kept_states < MAX_PHOTO_STATES:
            self._write(path, {"states": states.cpu().numpy()})
            self._kept_states += 1
        return self.blip.sight(states)

    def _write(self, path: Path, arrays: dict[str, np.ndarray]) -> None:
        if not self._writable:
            return
        try:
            for folder in (self.folder.parent, self.folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(path) as scratch:
                np.savez(scratch, allow_pickle=False, **arrays)
        except OSError as error:
            log.warning("Could not write the cache in %s: %s", self.folder, error.strerror)
            self._writable = False


def _read(path: Path) -> dict[str, np.ndarray]:
    # A file may be absent or damaged, which zipfile and numpy report in many ways.
    with suppress(Exception), path.open("rb") as file, np.load(file) as arrays:
        return dict(arrays)
    return {}
