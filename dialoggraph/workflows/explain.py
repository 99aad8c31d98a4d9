"""From a model and a dialog file to a picture of the inferred structure, or to the report."""

from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from dialoggraph import viz
from dialoggraph.atomic import StrPath, write_bytes
from dialoggraph.data.candidates import build_candidates
from dialoggraph.data.corpus import ABSENT, Corpus
from dialoggraph.data.images.feature_files import FeatureSource
from dialoggraph.data.images.image_ids import ImageId
from dialoggraph.data.images.photos import PhotoSource
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.models.guesser import Guess, Guesser
from dialoggraph.models.loading import ModelSource, as_model
from dialoggraph.models.ranker import Ranker
from dialoggraph.models.structure import Structure
from dialoggraph.outputs import PLOT, REPORT, check_output
from dialoggraph.vision.source import ImageSource
from dialoggraph.viz.report.page import render_report
from dialoggraph.workflows.dialog_selection import choose_dialogs
from dialoggraph.workflows.report import DEFAULT_DIALOGS, build_report


def explain(
    model: ModelSource,
    dialogs: DialogSource,
    features: FeatureSource | None = None,
    *,
    out: StrPath | None = None,
    images: PhotoSource | None = None,
    image_id: ImageId | None = None,
    round_id: int | None = None,
    whole_dialog: bool = False,
    heat_maps: bool = False,
    all_pairs: bool = False,
    max_dialogs: int | None = None,
    overwrite: bool = False,
    device: str = "auto",
    precision: Precision = "fp32",
) -> Structure | None:
    """Infer the structure of one dialog and draw it, or write the report on many dialogs.

    For a guesser the picture is the game, with the top images of each round; with ``round_id``, that round's graph.

    Args:
        model: A model, its folder or name, a list of them, or a scoring function.
        dialogs: The dialogs, or their file.
        features: The images' features, for a model that reads them.
        out: A picture (.png, .svg or .pdf) or a report (.html) to write.
        images: A folder with the photos, which are shown, and read by a model that reads photos.
        image_id: Whose dialog; by default the first, or with ``images`` the first that has a photo.
        round_id: Which round, from 1; by default the last.
        whole_dialog: Show every round's edges as arcs beside the dialog, in place of one round's graph.
        heat_maps: Add a heat map for each EM step.
        all_pairs: Also show the weights between the pairs of nodes that affect no prediction.
        max_dialogs: How many dialogs the report holds, those with a photo first; 50 by default.
        overwrite: Replace a file at ``out`` even if it is not an earlier picture or report.
        device: "auto" for a GPU if there is one, "cpu", "cuda" or "cuda:N".
        precision: "fp32", "bf16" or "auto".

    Returns:
        The picture's structure. For a report, and for a guesser without edges, there is none.
    """
    is_report = out is not None and Path(out).suffix.lower() == ".html"
    if is_report and (round_id is not None or whole_dialog or heat_maps):
        raise InputError("`round_id`, `whole_dialog` and `heat_maps` are for pictures: a report holds every round")
    if max_dialogs is not None and not (is_report and max_dialogs >= 1):
        raise InputError("`max_dialogs` must be at least 1, and needs an `out` that ends in .html")
    if whole_dialog and (round_id is not None or all_pairs):
        raise InputError("`round_id` and `all_pairs` are for one round: choose either one round or the whole dialog")
    if out is not None and not is_report:
        _check_picture_name(out)
    check_output(out, REPORT if is_report else PLOT, model, dialogs, features, images, overwrite=overwrite)
    hardware = Hardware.choose(device, precision)
    loaded = as_model(model)
    if loaded.task == "guess" and (is_report or whole_dialog):
        raise InputError("a guesser has no report and no `whole_dialog`: its picture shows the whole game")
    corpus = read_dialogs(dialogs)
    source = ImageSource.of(features, images)
    if out is not None and is_report:
        limit = max_dialogs or DEFAULT_DIALOGS
        report = build_report(cast(Ranker, loaded), corpus, source, hardware, image_id, limit, all_pairs)
        write_bytes(out, render_report(report).encode())
        return None

    dialog = choose_dialogs(corpus, image_id, source.photos)[0]
    own_id = corpus.image_ids[dialog]
    photo = None if source.photos is None else source.photos.get(own_id)
    if loaded.task == "guess":
        guess = _guess(cast(Guesser, loaded), corpus, dialog, round_id, source, hardware)
        if round_id is None and not (heat_maps or all_pairs):
            if out is not None:
                viz.save_figure(viz.plot_game(guess, source.photos), out, overwrite=overwrite)
            return guess.structure
        structure = guess.structure
        advice = "leave out `round_id`, `heat_maps` and `all_pairs` to draw its game"
    else:
        if source.photos is not None and photo is None:
            raise InputError.at(source.photos.source, None, f"it has no photo for image {own_id} of {corpus.source}")
        structure = _structure(cast(Ranker, loaded), corpus, dialog, round_id, whole_dialog, source, hardware)
        advice = "a report, with an `out` that ends in .html, shows its rankings"
    if structure is None:
        raise InputError(f"the model {loaded.name} infers no edges: {advice}")
    if out is not None:
        figure = viz.plot_structure(structure, photo, heat_maps=heat_maps, all_pairs=all_pairs)
        viz.save_figure(figure, out, overwrite=overwrite)
    return structure


def _check_picture_name(out: StrPath) -> None:
    try:
        viz.check_figure_path(out)
    except InputError as error:
        raise InputError(f"{error}; a report's in .html") from None


def _checked_round(corpus: Corpus, dialog: int, round_id: int | None, first: int, last: int) -> int:
    chosen = last if round_id is None else round_id
    if not first <= chosen <= last:
        cause = f"round {chosen} cannot be explained: the rounds to choose from are {first} to {last}"
        raise InputError.at(corpus.source, f"image {corpus.image_ids[dialog]}", cause)
    return chosen


def _structure(
    ranker: Ranker,
    corpus: Corpus,
    dialog: int,
    round_id: int | None,
    whole_dialog: bool,
    images: ImageSource,
    hardware: Hardware,
) -> Structure | None:
    one = corpus[dialog : dialog + 1]
    first = 1 if ranker.task == "answer" else 2
    row = _checked_round(corpus, dialog, round_id, first, len(one.question)) - 1
    if whole_dialog:
        weights = ranker.edges_of(one, np.arange(first - 1, row + 1), images, hardware)
        pending = one.texts[one.question[-1]] if one.answer[-1] == ABSENT else None
        return Structure.of_dialog(one[0], pending, weights) if weights[0].size else None
    if row not in one.ranked_rounds(ranker.task):
        one = build_candidates(corpus, ranker.task)[dialog : dialog + 1]
    return ranker.predict_round(one, row, images, hardware).structure


def _guess(
    model: Guesser, corpus: Corpus, dialog: int, round_id: int | None, images: ImageSource, hardware: Hardware
) -> Guess:
    whole = corpus[dialog]
    rounds = _checked_round(corpus, dialog, round_id, 0, len(whole.history))
    return model.guess(replace(whole, history=whole.history[:rounds]), model.pool_for(corpus, images), hardware)
