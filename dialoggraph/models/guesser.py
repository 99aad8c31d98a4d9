"""What all models that rank images (GuessWhich) have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from torch import Tensor

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.images.features import Features
from dialoggraph.data.images.photos import Photos
from dialoggraph.data.images.pool import Pool, PoolSource
from dialoggraph.data.io.records import corpus_of_openings
from dialoggraph.data.ragged import in_runs
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.base import BaseModel
from dialoggraph.models.settings import ImageInput
from dialoggraph.models.structure import Structure
from dialoggraph.nn.retrieval import cosines_to_pool, distances, in_order, ranks_among, ranks_in_pool
from dialoggraph.vision.source import ImageSource

if TYPE_CHECKING:
    import pandas as pd

GUESSES_AT_ONCE = 16384


@dataclass(frozen=True, eq=False)
class Guess:
    """A pool ranked after the caption and after each of T rounds.

    Attributes:
        cosines: ``[T + 1, N]``, between each guess and the pool's images. A finder adds its other evidence.
        structure: for the graph guesser, the weights between all nodes after the last round.
    """

    dialog: Dialog
    pool: Pool
    cosines: Tensor
    structure: Structure | None = None

    @property
    def best(self) -> int | str:
        """The id of the nearest image after the last round."""
        return self.top(1)[0]

    def top(self, count: int, round_id: int = -1) -> list[int | str]:
        """The ids of the nearest images after a round; 0 is the caption alone."""
        return [self.pool.image_id(row) for row in in_order(self.cosines[round_id], self.pool)[:count].tolist()]

    @property
    def ranks(self) -> np.ndarray | None:
        """``[T + 1]``: where the dialog's own image stands after each round, if it has one in the pool."""
        row = None if self.dialog.image_id is None else self.pool.row_of(self.dialog.image_id)
        return None if row is None else ranks_among(self.cosines, np.full(len(self.cosines), row), self.pool)

    @property
    def ranking(self) -> pd.DataFrame:
        """``image_id`` and ``distance`` after the last round, the nearest first."""
        import pandas as pd

        rows = in_order(self.cosines[-1], self.pool)
        ids = [self.pool.image_id(row) for row in rows.tolist()]
        return pd.DataFrame({"image_id": ids, "distance": distances(self.cosines[-1])[rows].numpy()})


class Guesser(BaseModel, ABC):
    """The base of models that rank images from a dialog. The arguments are those of `BaseModel`.

    Attributes:
        searches: Whether the model can lead a `PhotoSearch`, in which it chooses its own questions.
    """

    searches = False
    tasks: ClassVar[tuple[str, ...]] = ("guess",)
    image_input: ImageInput

    def __init__(self, settings: Any, tokenizer: Tokenizer, image_input: ImageInput | None = None) -> None:
        if image_input is None:
            raise InputError("guessing images needs their `features`")
        super().__init__(settings, tokenizer, image_input)

    @property
    def reads(self) -> set[str]:
        """A guesser reads the dialog, and never sees its image."""
        return {"history"}

    @abstractmethod
    def tokenize(self, corpus: Corpus, dialogs: np.ndarray, hardware: Hardware | None = None) -> Any:
        """A `TokenizedCorpus`, with a frozen encoder's vectors for what the model reads of these dialogs."""

    @abstractmethod
    def fit_scales(self, images: Tensor, tokenized: Any) -> None:
        """Take from the training set what is not learned by gradient, such as the mean of its ``images``."""

    @abstractmethod
    def guesses(self, tokenized: Any, dialogs: np.ndarray) -> Tensor:
        """Guesses at the image vector, dialog after dialog: from the caption, and after each answered round."""

    def pool_for(self, corpus: Corpus, images: ImageSource | Features | None, whole: bool = False) -> Pool:
        """The dialogs' images or, if ``whole``, all; once the features are known to be of this model's kind."""
        features = self.checked_features(images, corpus.source)
        assert features is not None
        return Pool.of_dialogs(corpus, features, whole)

    def guess(self, dialog: Dialog, pool: PoolSource, hardware: Hardware | None = None) -> Guess:
        """Rank a pool of images after the caption and after each round.

        Args:
            dialog: The caption and the rounds so far.
            pool: Features, a matrix ``[N, C]``, or a `Pool`, which is read only once for many guesses.
            hardware: Where to compute; by default in fp32 where the model lies.
        """
        if not isinstance(dialog, Dialog):
            raise InputError(f"expected a Dialog, not {type(dialog).__name__}")
        images = pool if isinstance(pool, Pool) else Pool(pool)
        self.checked_features(images.features, "the pool")
        return self._guess(dialog, images, hardware)

    def target_ranks(
        self, corpus: Corpus, pool: Pool, hardware: Hardware | None = None, photos: Photos | None = None
    ) -> np.ndarray:
        """Return the rank of each dialog's image at each stage, for the dialogs in the order ``corpus.by_image``.

        Args:
            corpus: The dialogs.
            pool: The images to rank.
            hardware: As for `guess`.
            photos: The pool's photos, for a model that takes a second look at them.
        """
        order = corpus.by_image
        targets = pool.rows_of(corpus)
        parts = []
        with self.evaluating(hardware) as hardware:
            tokenized = self.tokenize(corpus, order, hardware)
            for dialogs in in_runs(order, corpus.answered[order] + 1, GUESSES_AT_ONCE):
                guesses = self.guesses(tokenized, dialogs)
                parts.append(ranks_in_pool(guesses, targets[corpus.stages_of(dialogs)[0]], pool))
        return np.concatenate(parts)

    def _guess(self, dialog: Dialog, pool: Pool, hardware: Hardware | None) -> Guess:
        only = np.zeros(1, int)
        with self.evaluating(hardware):
            tokenized = self.tokenize(corpus_of_openings([dialog]), only, hardware)
            result = Guess(dialog, pool, cosines_to_pool(self.guesses(tokenized, only), pool).cpu())
            return replace(result, structure=self._structure(tokenized, result))

    def _structure(self, tokenized: Any, guess: Guess) -> Structure | None:
        return None
