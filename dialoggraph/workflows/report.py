"""From a model and a dialog file to the content of the HTML report."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath

import numpy as np
from scipy.special import softmax

from dialoggraph.data.candidates import build_candidates, lacks_candidates
from dialoggraph.data.corpus import ABSENT, Corpus, Task
from dialoggraph.data.images.features import Features
from dialoggraph.data.images.image_ids import ImageId
from dialoggraph.data.images.photos import Photos, open_photos
from dialoggraph.data.text.passages import CAPTION_WORDS, TEXT_WORDS
from dialoggraph.data.text.texts import PRONOUNS
from dialoggraph.errors import InputError
from dialoggraph.evaluation.metrics import ranks_of
from dialoggraph.hardware import Hardware
from dialoggraph.models.outputs import Scored
from dialoggraph.models.ranker import Ranker
from dialoggraph.models.structure import Structure, observed_nodes, query_node
from dialoggraph.viz.report.content import (
    PHOTO_PIXELS,
    Candidate,
    Report,
    ReportDialog,
    ReportRound,
    embedded,
    other_pairs,
    rounded,
)
from dialoggraph.viz.report.region_places import RegionPlaces
from dialoggraph.workflows.dialog_selection import choose_dialogs

DEFAULT_DIALOGS = 50
BEST_CANDIDATES = 10

log = logging.getLogger(__name__)


def build_report(
    ranker: Ranker,
    corpus: Corpus,
    features: Features | None,
    hardware: Hardware,
    found: Mapping[str, Path],
    image_id: ImageId | None,
    max_dialogs: int,
    *,
    name: str = "model",
    all_pairs: bool = False,
) -> Report:
    """Rank every round that can be ranked, of the first ``max_dialogs`` dialogs that have any."""
    task = ranker.task
    photos = open_photos(dict(found)) if found else None
    lacking = lacks_candidates(corpus, task)
    rankable = lacking | (corpus.candidates(task).options.lengths > 0)
    has_rounds = np.bincount(corpus.dialog_of[rankable], minlength=len(corpus)) > 0
    wanted = choose_dialogs(corpus, image_id, found)
    usable = [dialog for dialog in wanted if has_rounds[dialog]]
    if not usable:
        place = None if image_id is None else f"image {image_id}"
        raise InputError.at(corpus.source, place, f"no round has {task} candidates, or a truth to build them for")
    chosen = usable[:max_dialogs]
    rounds = corpus.rounds_of(np.array(chosen))
    rounds = rounds[rankable[rounds]]
    if lacking[rounds].any():
        corpus = build_candidates(corpus, task)

    scored = ranker.score_rounds(corpus, rounds, features, hardware, edges="all" if all_pairs else "query")
    rounds_of = defaultdict(list)
    for round_, shown in zip(rounds, _rounds(corpus, task, rounds, scored, lacking), strict=True):
        rounds_of[corpus.dialog_of[round_]].append(shown)
    places = None if features is None else RegionPlaces(features)
    dialogs = [_dialog(corpus, dialog, rounds_of[dialog], photos, places) for dialog in chosen]

    notes = [*_left_out(len(wanted), len(usable), len(chosen), task), *_shortcomings(dialogs, photos)]
    for note in notes:
        log.warning("%s", note)
    if not scored.weights.values.size:
        notes.append("This model gives no edge weights, so there is no graph.")
    return Report(_without_folders(name), {}, _without_folders(corpus.source), len(corpus), task, notes, dialogs)


def _left_out(wanted: int, usable: int, chosen: int, task: Task) -> Iterator[str]:
    if usable < wanted:
        yield f"Left out for having no round with {task} candidates or a truth: {wanted - usable:,} of the dialogs."
    if chosen < usable:
        yield f"Left out by the limit of {chosen:,}: {usable - chosen:,} of the dialogs. Raise `max_dialogs` for more."


def _shortcomings(dialogs: list[ReportDialog], photos: Photos | None) -> Iterator[str]:
    missing = [dialog.image for dialog in dialogs if dialog.photo is None]
    if photos is not None and missing:
        share = "any" if len(missing) == len(dialogs) else f"{len(missing):,}"
        yield f"`images` has no photo for {share} of these dialogs, such as that of image {missing[0]}."
    cut = sum(len({*dialog.cut, *(shown.number for shown in dialog.rounds if shown.cut)}) for dialog in dialogs)
    if cut:
        limits = f"{CAPTION_WORDS} words of a caption and {TEXT_WORDS} of a question or an answer"
        yield f"The model reads only {limits}, which cuts {cut:,} of the lines. They are marked."


def _rounds(corpus: Corpus, task: Task, rounds: np.ndarray, scored: Scored, built: np.ndarray) -> Iterator[ReportRound]:
    ranks = ranks_of(scored.scores)
    pronoun = corpus.texts.containing(PRONOUNS)
    is_long = corpus.texts.words.lengths > TEXT_WORDS
    for row, round_ in enumerate(rounds):
        before = corpus.before(round_)
        number = len(before.history) + 1
        question = corpus.texts[corpus.question[round_]] if task == "answer" else None
        weights = scored.weights[row]
        pairs = []
        if len(weights) > number:
            structure = Structure.of_round(before, question, weights)
            pairs = other_pairs(structure)
        yield ReportRound(
            number=number,
            query=query_node(before, question),
            read_as=None,
            cut=question is not None and bool(is_long[corpus.question[round_]]),
            pronoun=bool(pronoun[corpus.question[round_]]),
            candidates=_candidates(corpus, task, round_, scored.scores[row], ranks[row]),
            candidate_count=len(ranks[row]),
            built=bool(built[round_]),
            weights=rounded(weights[-number:].T) if weights.size else [],
            pairs=pairs,
            attention=rounded(scored.attention[row]),
        )


def _candidates(corpus: Corpus, task: Task, round_: int, scores: np.ndarray, ranks: np.ndarray) -> list[Candidate]:
    options = corpus.candidates(task).options[round_]
    truth = int(corpus.candidates(task).target[round_])
    probabilities = softmax(scores.astype(float))
    if np.isnan(probabilities).any():
        raise InputError.at(corpus.source, corpus.place(round_), "a score is NaN or infinite")
    return [
        Candidate(int(ranks[option]), corpus.texts[options[option]], float(probabilities[option]), option == truth)
        for option in np.argsort(ranks).tolist()
        if ranks[option] <= BEST_CANDIDATES or option == truth
    ]


def _dialog(
    corpus: Corpus, dialog: int, rounds: list[ReportRound], photos: Photos | None, places: RegionPlaces | None
) -> ReportDialog:
    image_id = corpus.image_ids[dialog]
    nodes = observed_nodes(corpus[dialog])
    cut = [node for node in _cut_nodes(corpus, dialog) if node < rounds[-1].number]
    shown = ReportDialog(_without_folders(corpus.image_keys[dialog]), nodes, cut, rounds)
    if photos is not None and image_id in photos:
        photo = photos.image(image_id, min_side=PHOTO_PIXELS)
        shown.photo = embedded(photo)
        if places is not None and len(rounds[0].attention) > 1:
            shown.regions = places.locate(image_id, photo.size)
    return shown


def _cut_nodes(corpus: Corpus, dialog: int) -> list[int]:
    words = corpus.texts.words
    rounds = corpus.rounds_of(np.array([dialog]))
    rounds = rounds[corpus.answer[rounds] != ABSENT]
    longer = [max(len(words[corpus.question[round_]]), len(words[corpus.answer[round_]])) for round_ in rounds]
    is_cut = [len(words[corpus.caption[dialog]]) > CAPTION_WORDS, *(length > TEXT_WORDS for length in longer)]
    return np.flatnonzero(is_cut).tolist()


def _without_folders(name: str) -> str:
    """A page gets passed on, and should not tell where its files were. Windows paths split at both slashes."""
    return PureWindowsPath(name).name
