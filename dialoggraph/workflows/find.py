"""From a folder of photos to a live search."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.photo_folders import PhotoListing, list_photos
from dialoggraph.errors import InputError
from dialoggraph.game.photo_search import PhotoSearch, checked_questions, checked_text
from dialoggraph.models.guesser import Guesser
from dialoggraph.models.loading import load
from dialoggraph.vision.photo_index import PhotoIndex

if TYPE_CHECKING:
    from dialoggraph.models.finder.finder import Finder

BUILT_IN = "builtin:guess"


def find(
    photos: StrPath | PhotoIndex,
    description: str | None = "",
    questions: Sequence[str] | None = None,
    *,
    model: Guesser | StrPath = BUILT_IN,
    second_look: bool = False,
    device: str = "auto",
) -> PhotoSearch:
    """Start a search for one photo in a folder. Photos that the cache does not know yet are indexed first.

    Args:
        photos: The folder, or the ``index`` of an earlier search, which is then used as it is.
        description: What the photo shows. Without one, the search starts with questions.
        questions: Your own yes-or-no questions to choose from, in place of the model's.
        model: A model of the preset "find", or its folder. Pass an earlier search's ``model`` to load nothing again.
        second_look: Whether a VQA model checks the best few photos where the guess is in doubt. It is slower.
        device: "auto" for a GPU if there is one, "cpu", "cuda" or "cuda:N".
    """
    description = checked_text("" if description is None else description, "description")
    questions = None if questions is None else checked_questions(questions)
    if not isinstance(photos, str | os.PathLike | PhotoIndex):
        raise InputError(f"`photos` must be a folder, not {type(photos).__name__}")
    # The folder is checked first, since the model may have to be downloaded.
    listing = None if isinstance(photos, PhotoIndex) else list_photos(photos)
    if listing is not None:
        listing.report()
    finder = load_finder(model, device)
    if second_look:
        _ = finder.second_look
    if listing is None:
        return PhotoSearch(finder, cast(PhotoIndex, photos), description, questions, second_look)
    index = open_index(listing, finder)
    index.update()
    return PhotoSearch(finder, index, description, questions, second_look)


def load_finder(model: Guesser | StrPath = BUILT_IN, device: str = "auto") -> Finder:
    """Return a model that can lead a search. The arguments are those of `find`."""
    loaded = load(model, device) if isinstance(model, str | os.PathLike) else model
    if not getattr(loaded, "searches", False):
        raise InputError(f'this model cannot search photos: use {BUILT_IN}, or train one with `preset="find"`')
    return cast("Finder", loaded)


def open_index(photos: StrPath | PhotoListing, finder: Finder) -> PhotoIndex:
    """Return the index of a folder for a finder, with the photos that the cache knows. Its `update` adds the rest."""
    if finder.encoder.backbone is None:
        raise InputError("the model holds a copy of its text encoder, and does not know the image encoder to match")
    return PhotoIndex(photos, finder.encoder.backbone, finder.image_input.width, str(finder.device))
