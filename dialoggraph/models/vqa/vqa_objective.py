"""Training the graph ranker on what the VQA model saw."""

import logging
from dataclasses import replace
from hashlib import sha256
from typing import TYPE_CHECKING, Annotated

import numpy as np
from msgspec import Meta
from torch import nn

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.photos import Photos
from dialoggraph.data.text.pronouns import Rewrites
from dialoggraph.data.text.texts import Texts
from dialoggraph.errors import InputError
from dialoggraph.models.vqa.evidence_batches import EvidenceCollator
from dialoggraph.models.vqa.follow_ups import with_follow_ups
from dialoggraph.training.objective import TrainingData
from dialoggraph.training.objectives.graph_ranking import GraphObjective, GraphRecipe
from dialoggraph.training.objectives.ranking_batches import RankingBatches
from dialoggraph.training.recipes import Share

if TYPE_CHECKING:
    from dialoggraph.models.vqa.vqa_ranker import VqaModel

log = logging.getLogger(__name__)


class VqaRecipe(GraphRecipe, frozen=True):
    """The training settings of the preset ``vqa``.

    Args:
        missing_photos: Whether dialogs without a photo are learned from as text, rather than refused.
        caption_dropout: The share of the dialogs whose caption is hidden, since a chat often has none.
        text_rate: The factor on the learning rate for all that does not read the photo.
    """

    missing_photos: bool = False
    caption_dropout: Share = 0.0
    text_rate: Annotated[float, Meta(ge=0, le=1)] = 1.0


class VqaObjective(GraphObjective):
    """The graph's losses, with evidence for the rounds that have a photo. Questions are read as they were asked."""

    model: VqaModel

    def _batches(
        self, corpus: Corpus, data: TrainingData, recipe: GraphRecipe, relevance: dict[int, np.ndarray]
    ) -> RankingBatches:
        assert isinstance(recipe, VqaRecipe)
        photos = data.images.photos
        rounds = corpus.rounds_of(self._with_photos(corpus, photos, recipe.missing_photos))
        batches = super()._batches(_without_captions(corpus, recipe.caption_dropout), data, recipe, relevance)
        if photos is None:
            return batches
        collator = batches.collator
        assert isinstance(collator, EvidenceCollator)
        # Without a viewer, the loader's processes get no copy of the VQA model.
        return replace(batches, collator=replace(collator, seen=collator.see(rounds), viewer=None))

    def frozen_parameters(self, epoch: int) -> set[nn.Parameter]:
        """Without photos, weight decay would only wear the head down."""
        return set() if "photos" in self.digests else set(self.model.head.parameters())

    def _rewrites(self, corpus: Corpus) -> tuple[Texts, Rewrites]:
        return with_follow_ups(corpus, *super()._rewrites(corpus), self.model.not_nouns)

    def _with_photos(self, corpus: Corpus, photos: Photos | None, allow_missing: bool) -> np.ndarray:
        if photos is None:
            return self.examples[:0]
        dialogs = self.examples[[corpus.image_ids[dialog] in photos for dialog in self.examples]]
        if not len(dialogs):
            photos.check_covers(corpus)
        if len(dialogs) < len(self.examples) and not allow_missing:
            lacking = np.setdiff1d(self.examples, dialogs)
            cause = f"{len(lacking)} dialogs have no photo here, such as that of image {corpus.image_ids[lacking[0]]}"
            raise InputError.at(photos.source, None, f"{cause}. To learn from their text, pass `missing_photos=True`")
        log.info("%d of the %d dialogs have a photo. Each photo is encoded only once.", len(dialogs), len(corpus))
        digests = " ".join(photos.digest(corpus.image_ids[dialog]) for dialog in dialogs)
        self.digests["photos"] = sha256(digests.encode()).hexdigest()
        return dialogs


def _without_captions(corpus: Corpus, share: float) -> Corpus:
    """The captions' own hashes choose which go, so that the order of the dialogs does not matter."""
    hidden = corpus.texts.form[corpus.caption] / 2**64 < share
    caption = np.where(hidden, len(corpus.texts), corpus.caption)
    return replace(corpus, texts=corpus.texts.extended([""]), caption=caption)
