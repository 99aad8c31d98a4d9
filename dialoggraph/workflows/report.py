"""From a model and a dialog file to the content of the HTML report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath

import numpy as np
from scipy.special import softmax

from dialoggraph.data.candidates import build_candidates, lacks_candidates
from dialoggraph.data.corpus import Corpus, Task
from dialoggraph.data.images.features import Features
from dialoggraph.data.images.image_ids import ImageId
from dialoggraph.data.text.texts import PRONOUNS
from dialoggraph.errors import InputError
from dialoggraph.evaluation.metrics import ranks_of
from dialoggraph.hardware import Hardware
from dialoggraph.models.ranker import Ranker, Scored
from dialoggraph.models.structure import Structure, observed_nodes
from dialoggraph.vision import open_image
from dialoggraph.viz.report.content import (
    Candidate,
    Regions,
    Report,
    ReportDialog,
    ReportRound,
    edges_of,
    embedded,
    rounded,
)
from dialoggraph.viz.report.places import RegionPlaces
from dialoggraph.workflows.dialog_selection import choose_dialogs

DEFAULT_DIALOGS = 50
BEST_CANDIDATES = 10


def build_report(
    ranker: Ranker,
    corpus: Corpus,
    features: Features | None,
    hardware: Hardware,
    photos: Mapping[str, Path],
    image_id: ImageId | None,
    max_dialogs: int,
) -> Report:
    """Every round that can be ranked, of the first ``max_dialogs`` dialogs that have any."""
    task = ranker.task
    lacking = lacks_candidates(corpus, task)
    rankable = lacking | (corpus.candidates(task).options.lengths > 0)
    has_rounds = np.bincount(corpus.dialog_of[rankable], minlength=len(corpus)) > 0
    chosen = [dialog for dialog in choose_dialogs(corpus, image_id, photos) if has_rounds[dialog]][:max_dialogs]
    if not chosen:
        place = None if image_id is None else f"image {image_id}"
        raise InputError.at(corpus.source, place, f"no round has {task} candidates, or a truth to build them for")
    rounds = corpus.rounds_of(np.array(chosen))
    rounds = rounds[rankable[rounds]]
    if lacking[rounds].any():
        corpus = build_candidates(corpus, task)

    scored = ranker.score_rounds(corpus, rounds, features, hardware, edges="all")
    rounds_of = defaultdict(list)
    for round_, shown in zip(rounds, _rounds(corpus, task, rounds, scored, lacking), strict=True):
        rounds_of[corpus.dialog_of[round_]].append(shown)
    places = None if features is None else RegionPlaces(features)
    dialogs = [_dialog(corpus, dialog, rounds_of[dialog], photos, places) for dialog in chosen]
    return Report(_without_folders(corpus.source), len(corpus), task, dialogs)


def _rounds(corpus: Corpus, task: Task, rounds: np.ndarray, scored: Scored, built: np.ndarray) -> Iterator[ReportRound]:
    given, ranks, pronoun = corpus.candidates(task), ranks_of(scored.scores), corpus.texts.containing(PRONOUNS)
    for row, round_ in enumerate(rounds):
        options, truth, rank = given.options[round_], int(given.target[round_]), ranks[row].tolist()
        probabilities = softmax(scored.scores[row].astype(float))
        if np.isnan(probabilities).any():
            raise InputError.at(corpus.source, corpus.place(round_), "a score is NaN or infinite")
        candidates = [
            Candidate(rank[option], corpus.texts[options[option]], float(probabilities[option]), option == truth)
            for option in np.argsort(rank).tolist()
            if rank[option] <= BEST_CANDIDATES or option == truth
        ]
        number, weights = int(corpus.position[round_]) + 1, scored.weights[row]
        has_edges = weights.size > 0
        question = corpus.texts[corpus.question[round_]] if task == "answer" else None
        structure = Structure.of_round(
            corpus.before(round_),
            question,
            weights if has_edges else np.zeros((number * (number + 1), 0)),
            candidates[0].text,
        )
        yield ReportRound(
            number=number,
            query=structure.nodes[-1],
            pronoun=bool(pronoun[corpus.question[round_]]),
            candidates=candidates,
            candidate_count=len(options),
            built=bool(built[round_]),
            edges=edges_of(structure) if has_edges else [],
            attention=rounded(scored.attention[row]),
        )


def _dialog(
    corpus: Corpus, dialog: int, rounds: list[ReportRound], photos: Mapping[str, Path], places: RegionPlaces | None
) -> ReportDialog:
    key = corpus.image_keys[dialog]
    shown = ReportDialog(_without_folders(key), None, Regions(""), observed_nodes(corpus[dialog]), rounds)
    if key in photos:
        photo = open_image(photos[key])
        shown.photo = embedded(photo)
        if places is not None and len(rounds[0].attention) > 1:
            shown.regions = places.locate(key, photo.size)
    return shown


def _without_folders(name: str) -> str:
    """A page gets passed on, and should not tell where its files were. Windows paths split at both slashes."""
    return PureWindowsPath(name).name
