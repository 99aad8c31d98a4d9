"""From a model and a dialog file to the content of the HTML report."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PureWindowsPath

import numpy as np
from scipy.special import softmax

from dialoggraph.data.candidates import build_candidates, lacks_candidates
from dialoggraph.data.corpus import Corpus, Task
from dialoggraph.data.images.image_ids import ImageId
from dialoggraph.data.images.photos import Photos
from dialoggraph.data.text.passages import CAPTION_WORDS, TEXT_WORDS
from dialoggraph.data.text.texts import PRONOUNS
from dialoggraph.data.ties import rank_rounds
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.outputs import Scored
from dialoggraph.models.ranker import Ranker
from dialoggraph.models.structure import Structure, observed_nodes, query_node, rewriting
from dialoggraph.outputs import paths_of
from dialoggraph.vision.source import ImageSource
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
    images: ImageSource,
    hardware: Hardware,
    image_id: ImageId | None,
    max_dialogs: int,
    all_pairs: bool,
) -> Report:
    """Rank every round that can be ranked, of the first ``max_dialogs`` dialogs that have any.

    The arguments are as for `explain`. What the report leaves out or lacks is logged, and also told in it.
    """
    task = ranker.task
    lacking = lacks_candidates(corpus, task)
    rankable = lacking | (corpus.candidates(task).options.lengths > 0)
    has_rounds = np.bincount(corpus.dialog_of[rankable], minlength=len(corpus)) > 0
    wanted = choose_dialogs(corpus, image_id, images.photos)
    usable = [dialog for dialog in wanted if has_rounds[dialog]]
    if not usable:
        place = None if image_id is None else f"image {image_id}"
        raise InputError.at(corpus.source, place, f"no round has {task} candidates, or a truth to build them for")
    chosen = usable[:max_dialogs]
    built = lacking[corpus.rounds_of(np.array(chosen))]
    shown = (build_candidates(corpus, task) if built.any() else corpus)[chosen]

    rounds = shown.ranked_rounds(task)
    scored = ranker.score_rounds(shown, rounds, images, hardware, edges="all" if all_pairs else "query")
    # A model that reads whole texts has no words to count against a limit.
    lengths = shown.texts.words.lengths * ranker.cuts_texts
    rounds_of = defaultdict(list)
    for round_, entry in zip(rounds, _rounds(ranker, shown, rounds, scored, built, lengths), strict=True):
        rounds_of[shown.dialog_of[round_]].append(entry)
    dialogs = [_dialog(shown, dialog, rounds_of[dialog], lengths) for dialog in range(len(shown))]
    _add_photos(dialogs, shown, images, ranker)

    notes = [*_left_out(len(wanted), len(usable), len(chosen), task), *_shortcomings(dialogs, images.photos)]
    for note in notes:
        log.warning("%s", note)
    if not scored.weights.values.size:
        notes.append(f"{ranker.name} gives no edge weights, so there is no graph.")
    name = _without_folders(ranker.name)
    return Report(name, _facts(ranker), _without_folders(corpus.source), len(corpus), task, notes, dialogs)


def _facts(ranker: Ranker) -> list[str]:
    """What tells this model from others of its name. Only models with weights of their own describe themselves."""
    facts = [f"from {folder.resolve().name}" for folder in paths_of(ranker)]
    described: dict[str, object] = getattr(ranker, "describe", dict)()
    if "parameters" in described:
        facts.append(f"{described['parameters']:,} parameters")
    return facts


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


def _rounds(
    ranker: Ranker, corpus: Corpus, rounds: np.ndarray, scored: Scored, built: np.ndarray, lengths: np.ndarray
) -> Iterator[ReportRound]:
    task = ranker.task
    ranks = rank_rounds(corpus, task, rounds, scored.scores)
    pronoun = corpus.texts.containing(PRONOUNS)
    for row, round_ in enumerate(rounds):
        number = int(corpus.position[round_]) + 1
        question = corpus.texts[corpus.question[round_]] if task == "answer" else None
        weights = scored.weights[row]
        has_pairs = weights.size and len(weights) > number
        reading = weights.size and ranker.reading(corpus.before(round_), question, weights[-number:].mean(axis=1))
        yield ReportRound(
            number=number,
            query=query_node(number, question),
            read_as=rewriting(question, reading.question) if question and reading else None,
            cut=question is not None and bool(lengths[corpus.question[round_]] > TEXT_WORDS),
            pronoun=bool(pronoun[corpus.question[round_]]),
            candidates=_candidates(corpus, task, round_, scored.scores[row], ranks[row]),
            candidate_count=len(ranks[row]),
            built=bool(built[round_]),
            # The query is the last target, whether or not the other pairs come before it.
            weights=rounded(weights[-number:].T) if weights.size else [],
            pairs=other_pairs(Structure.of_round(corpus.before(round_), question, weights)) if has_pairs else [],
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


def _dialog(corpus: Corpus, dialog: int, rounds: list[ReportRound], lengths: np.ndarray) -> ReportDialog:
    is_cut = [lengths[corpus.caption[dialog]] > CAPTION_WORDS]
    for round_ in corpus.round_ptr[dialog] + np.arange(rounds[-1].number - 1):
        is_cut.append(max(lengths[corpus.question[round_]], lengths[corpus.answer[round_]]) > TEXT_WORDS)
    nodes = observed_nodes(corpus[dialog])
    return ReportDialog(_without_folders(corpus.image_ids[dialog]), nodes, np.flatnonzero(is_cut).tolist(), rounds)


def _add_photos(dialogs: list[ReportDialog], corpus: Corpus, images: ImageSource, ranker: Ranker) -> None:
    if images.photos is None:
        return
    attends = any(len(dialog.rounds[0].attention) > 1 for dialog in dialogs)
    features = images.features_by(ranker.image_input.extractor) if attends and ranker.image_input else images.features
    places = RegionPlaces(features) if attends and features is not None else None
    for dialog, image_id in zip(dialogs, corpus.image_ids, strict=True):
        if image_id in images.photos:
            photo = images.photos.image(image_id, min_side=PHOTO_PIXELS)
            dialog.photo = embedded(photo)
            if places is not None:
                dialog.regions = places.locate(image_id, photo.size)


def _without_folders(name: str) -> str:
    """A page gets passed on, and should not tell where its files were. Windows paths split at both slashes."""
    return PureWindowsPath(name).name
