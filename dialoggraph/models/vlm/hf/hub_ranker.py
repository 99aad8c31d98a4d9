"""What the rankers behind ``hf:`` share: they score a dialog at a time, and can propose answers of their own."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from scipy.special import softmax
from tqdm import tqdm

from dialoggraph import hub
from dialoggraph.data.cache import code_digest
from dialoggraph.data.corpus import Corpus, Task
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.io.records import Round
from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.outputs import Prediction, Scored
from dialoggraph.models.ranker import Example, Ranker, checked_question, one_round
from dialoggraph.vision.source import ImageSource

if TYPE_CHECKING:
    from dialoggraph.data.rounds import Edges

PROPOSALS = 4
_SHOWN_IN_EXAMPLES = ("history", "history_model", "example")


class HubRanker(Ranker):
    """A frozen pretrained model that ranks answers by their likelihood.

    Args:
        backbone: The model.
        hardware: Where it runs, unless a call names other hardware.

    Attributes:
        reads_photos: Whether it needs each dialog's photo.
    """

    answers_openly = True
    shares_work = True
    reads_photos = True

    def __init__(self, backbone: hub.Backbone, hardware: Hardware) -> None:
        self.backbone = backbone
        self.hardware = hardware
        self.source = backbone.name

    @property
    def name(self) -> str:
        """The name under which the model is loaded."""
        return f"hf:{self.backbone.name}"

    @property
    def protocol(self) -> dict[str, Any]:
        """The model, and every choice that its scores depend on."""
        return {"model": self.name, "revision": self.backbone.revision or f"sha256:{self.backbone.digest}"}

    @property
    def identity(self) -> str:
        """All that decides the scores of a round, apart from its `examples` and the hardware."""
        protocol = {name: value for name, value in self.protocol.items() if name not in _SHOWN_IN_EXAMPLES}
        # The tokenizer and the chat template are not in the backbone's digest.
        files = sorted(path for path in hub.model_folder(self.backbone).iterdir() if path.is_file())
        stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        return json.dumps([protocol, stamps, code_digest([type(self).__module__, "transformers"])])

    def log_unread(self, corpus: Corpus, images: ImageSource) -> None:
        """Refuse, before any work, dialogs whose photos the model needs and lacks."""
        if self.reads_photos and images.photos is None:
            raise InputError(f"{self.name} reads photos: pass `images`")
        if self.reads_photos and images.photos is not None:
            images.photos.check_covers(corpus)

    def score_rounds(
        self,
        corpus: Corpus,
        rounds: np.ndarray,
        images: ImageSource | None = None,
        hardware: Hardware | None = None,
        edges: Edges = "query",
        cut: np.ndarray | None = None,
    ) -> Scored:
        """As `Ranker.score_rounds`, without edges. A dialog's scores do not depend on the other dialogs."""
        self.hardware = hardware or self.hardware
        source = ImageSource.of(images)
        rows = []
        dialogs = np.split(rounds, np.flatnonzero(np.diff(corpus.dialog_of[rounds])) + 1)
        for own in tqdm(dialogs, "scoring", unit="dialog", disable=len(dialogs) == 1 or None, delay=1):
            self._forget_dialog()
            for round_, example in zip(own, self.examples(corpus, own, source), strict=True):
                with self._naming(corpus, round_):
                    rows.append(self.score_example(example))
        return Scored.alone(Ragged(np.concatenate(rows), pointers([len(row) for row in rows])))

    def answer(self, dialog: Dialog, question: str, candidates: Sequence[str] | None, image: Any = None) -> Prediction:
        """As `Ranker.answer`, without a structure. If ``candidates`` is None, the model proposes a few itself."""
        if candidates is None:
            return self._predict("answer", dialog, Round(checked_question(question), None, [""]), image, propose=True)
        return super().answer(dialog, question, candidates, image)

    def _predict(self, task: Task, dialog: Dialog, last: Round, image: Any, propose: bool = False) -> Prediction:
        self.check_task(task)
        corpus, images = one_round(dialog, last, image)
        rounds = np.array([len(dialog.history)])
        (example,) = self.examples(corpus, rounds, images)
        with self._naming(corpus, len(dialog.history)):
            if propose:
                example = replace(example, candidates=self._propose(example))
            scores = self.score_example(example)
            if np.isnan(scores).any():
                raise InputError("a score is NaN")
        return Prediction(example.candidates, softmax(scores), None)

    def examples(self, corpus: Corpus, rounds: np.ndarray, images: ImageSource) -> list[Example]:
        """Return some rounds of one dialog, each with only that part of the history which the model is given."""
        return [self.example(corpus, round_, images) for round_ in rounds]

    def _forget_dialog(self) -> None:
        """Drop whatever was kept from earlier rounds, on which the last bits of later scores would depend."""

    def _propose(self, example: Example) -> list[str]:
        raise NotImplementedError

    def _photo_digest(self, example: Example) -> str:
        if example.images.photos is None:
            raise InputError(f"{self.name} reads photos: pass `images`, or the photo as `image`")
        return example.images.photos.digest(example.image_id)

    @contextmanager
    def _naming(self, corpus: Corpus, round_: int) -> Iterator[None]:
        """Errors name the round."""
        try:
            yield
        except InputError as error:
            raise InputError.at(corpus.source, corpus.place(round_), str(error)) from None
        except torch.OutOfMemoryError:
            cause = f'it is too large for the memory of {self.hardware.device}; try `precision="bf16"` or a smaller one'
            raise InputError.at(self.name, None, cause) from None
        except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:  # any architecture can be named
            raise InputError.at(self.name, corpus.place(round_), f"it cannot score this round: {error}") from error
