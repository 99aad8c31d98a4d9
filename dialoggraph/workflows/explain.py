"""From a model and a dialog file to a picture of the inferred structure."""

from collections.abc import Collection

import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.candidates import build_candidates
from dialoggraph.data.corpus import ABSENT, Corpus
from dialoggraph.data.dialog_files import DialogSource, read_dialogs
from dialoggraph.data.feature_files import FeatureSource, open_features
from dialoggraph.data.image_ids import ImageId, find_images, image_key
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.models.loading import RankerSource, as_ranker
from dialoggraph.models.structure import Structure
from dialoggraph.viz import check_figure_path, plot_structure, save_figure


def explain(
    model: RankerSource,
    dialogs: DialogSource,
    features: FeatureSource | None = None,
    *,
    out: StrPath | None = None,
    images: StrPath | None = None,
    image_id: ImageId | None = None,
    round_id: int | None = None,
    whole_dialog: bool = False,
    heat_maps: bool = False,
    device: str = "auto",
    precision: Precision = "fp32",
) -> Structure:
    """The structure of one dialog, drawn to ``out`` (.png, .svg or .pdf) if that is given.

    Args:
        images: a folder with the dialog's photo.
        image_id: whose dialog; by default the first, or with ``images`` the first that has a photo.
        round_id: which round, from 1; by default the last.
        whole_dialog: show each round's edges into its query, rather than one round's edges between all nodes.
        heat_maps: add a heat map for each EM step.
    """
    if out is not None:
        check_figure_path(out)
    if whole_dialog and round_id is not None:
        raise InputError("choose either one round or the whole dialog")
    hardware, ranker, corpus = Hardware.choose(device, precision), as_ranker(model), read_dialogs(dialogs)
    store = None if features is None else open_features(features)
    photos = None if images is None else find_images(images)
    dialog = _find_dialog(corpus, image_id, photos)
    key = corpus.image_keys[dialog]
    if images is not None and photos is not None and key not in photos:
        raise InputError.at(images, None, f"it has no photo for image {key} of {corpus.source}")

    one = corpus[dialog : dialog + 1]
    first, last = 1 if ranker.task == "answer" else 2, len(one.question)
    if not first <= (last if round_id is None else round_id) <= last:
        cause = f"round {round_id or last} cannot be explained: the rounds to choose from are {first} to {last}"
        raise InputError.at(corpus.source, f"image {key}", cause)
    if whole_dialog:
        one = one if len(one.ranked_rounds(ranker.task)) else build_candidates(one, ranker.task)
        weights = ranker.score_rounds(one, np.arange(first - 1, last), store, hardware).weights
        pending = one.texts[one.question[-1]] if one.answer[-1] == ABSENT else None
        rows = [weights[row] for row in range(len(weights))]
        structure = Structure.of_dialog(one[0], pending, rows) if weights.values.size else None
    else:
        row = (round_id or last) - 1
        if row not in one.ranked_rounds(ranker.task):
            one = build_candidates(corpus, ranker.task)[dialog : dialog + 1]
        structure = ranker.predict_round(one, row, store, hardware).structure
    if structure is None:
        raise InputError("this model infers no edges: it is a baseline, or has no EM steps")
    if out is not None:
        save_figure(plot_structure(structure, photos[key] if photos else None, heat_maps=heat_maps), out)
    return structure


def _find_dialog(corpus: Corpus, image_id: ImageId | None, photos: Collection[str] | None) -> int:
    keys = list(corpus.image_keys)
    if image_id is None:
        return next((dialog for dialog, key in enumerate(keys) if key in (photos or ())), 0)
    if image_key(image_id) not in keys:
        raise InputError.at(corpus.source, f"image {image_id}", "there is no dialog about it")
    return keys.index(image_key(image_id))
