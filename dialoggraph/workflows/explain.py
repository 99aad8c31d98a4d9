"""From a model and a dialog file to a picture of the inferred structure, or to the report."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from dialoggraph.atomic import StrPath, write_bytes
from dialoggraph.data.candidates import build_candidates
from dialoggraph.data.corpus import ABSENT
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.images.feature_files import FeatureSource, open_features
from dialoggraph.data.images.image_ids import ImageId, find_images, image_key
from dialoggraph.data.images.pool import Pool
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.models.guesser import Guesser
from dialoggraph.models.loading import ModelSource, as_model
from dialoggraph.models.structure import Structure
from dialoggraph.vision.source import ImageSource
from dialoggraph.viz import check_figure_path, plot_game, plot_structure, save_figure
from dialoggraph.viz.report.page import render_report
from dialoggraph.workflows.dialog_selection import choose_dialogs
from dialoggraph.workflows.report import DEFAULT_DIALOGS, build_report


def explain(
    model: ModelSource,
    dialogs: DialogSource,
    features: FeatureSource | None = None,
    *,
    out: StrPath | None = None,
    images: StrPath | None = None,
    image_id: ImageId | None = None,
    round_id: int | None = None,
    whole_dialog: bool = False,
    heat_maps: bool = False,
    max_dialogs: int | None = None,
    device: str = "auto",
    precision: Precision = "fp32",
) -> Structure | None:
    """The structure of one dialog, drawn to ``out`` (.png, .svg or .pdf) if that is given.

    If ``out`` ends in .html, write the report on many dialogs instead, and return nothing.
    For a guesser the picture is the game, with the top images of each round; with ``round_id``, that round's graph.

    Args:
        images: a folder with the photos.
        image_id: whose dialog; by default the first, or with ``images`` the first that has a photo.
        round_id: which round, from 1; by default the last.
        whole_dialog: show each round's edges into its query, rather than one round's edges between all nodes.
        heat_maps: add a heat map for each EM step.
        max_dialogs: how many dialogs the report holds, those with a photo first; 50 by default.
    """
    is_report = out is not None and Path(out).suffix.lower() == ".html"
    if is_report and (round_id is not None or whole_dialog or heat_maps):
        raise InputError("--round, --whole-dialog and --heat-maps are for pictures: a report holds every round")
    if max_dialogs is not None and not (is_report and max_dialogs >= 1):
        raise InputError("--max-dialogs must be at least 1, and needs an --out that ends in .html")
    if out is not None and not is_report:
        try:
            check_figure_path(out)
        except InputError as error:
            raise InputError(f"{error}; a report's in .html") from None
    if whole_dialog and round_id is not None:
        raise InputError("choose either one round or the whole dialog")
    hardware, ranker, corpus = Hardware.choose(device, precision), as_model(model), read_dialogs(dialogs)
    store = None if features is None else open_features(features)
    photos = {} if images is None else find_images(images)
    if ranker.task == "guess":
        if is_report or whole_dialog:
            raise InputError("a guesser has no report and no --whole-dialog: its picture shows the whole game")
        dialog = choose_dialogs(corpus, image_id, photos)[0]
        return _explain_game(
            ranker, corpus[dialog], ranker.pool_for(corpus, store), hardware, photos, out, round_id, heat_maps
        )
    if out is not None and is_report:
        report = build_report(ranker, corpus, store, hardware, photos, image_id, max_dialogs or DEFAULT_DIALOGS)
        write_bytes(out, render_report(report).encode())
        return None

    dialog = choose_dialogs(corpus, image_id, photos)[0]
    key = corpus.image_keys[dialog]
    if images is not None and key not in photos:
        raise InputError.at(images, None, f"it has no photo for image {key} of {corpus.source}")

    one = corpus[dialog : dialog + 1]
    first, last = 1 if ranker.task == "answer" else 2, len(one.question)
    if not first <= (last if round_id is None else round_id) <= last:
        cause = f"round {round_id or last} cannot be explained: the rounds to choose from are {first} to {last}"
        raise InputError.at(corpus.source, f"image {key}", cause)
    if whole_dialog:
        one = one if len(one.ranked_rounds(ranker.task)) else build_candidates(one, ranker.task)
        weights = ranker.score_rounds(one, np.arange(first - 1, last), ImageSource(store), hardware).weights
        pending = one.texts[one.question[-1]] if one.answer[-1] == ABSENT else None
        rows = [weights[row] for row in range(len(weights))]
        structure = Structure.of_dialog(one[0], pending, rows) if weights.values.size else None
    else:
        row = (round_id or last) - 1
        if row not in one.ranked_rounds(ranker.task):
            one = build_candidates(corpus, ranker.task)[dialog : dialog + 1]
        structure = ranker.predict_round(one, row, ImageSource(store), hardware).structure
    if structure is None:
        raise InputError("this model infers no edges: it is a baseline, or has no EM steps")
    if out is not None:
        save_figure(plot_structure(structure, photos.get(key), heat_maps=heat_maps), out)
    return structure


def _explain_game(
    model: Guesser,
    dialog: Dialog,
    pool: Pool,
    hardware: Hardware,
    photos: dict[str, Path],
    out: StrPath | None,
    round_id: int | None,
    heat_maps: bool,
) -> Structure | None:
    if round_id is not None and not 0 <= round_id <= len(dialog.history):
        raise InputError(
            f"round {round_id} cannot be explained: the rounds to choose from are 0 to {len(dialog.history)}"
        )
    guess = model.guess(replace(dialog, history=dialog.history[:round_id]), pool, hardware)
    if round_id is None and not heat_maps:
        figure = plot_game(guess, photos)
    elif guess.structure is None:
        raise InputError("this model infers no edges: leave out --round and --heat-maps to draw its game")
    else:
        figure = plot_structure(guess.structure, photos.get(image_key(str(dialog.image_id))), heat_maps=heat_maps)
    if out is not None:
        save_figure(figure, out)
    return guess.structure
