"""The one evaluator, for every model and task."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus, Task
from dialoggraph.data.images.feature_files import FeatureSource
from dialoggraph.data.images.photos import PhotoSource
from dialoggraph.data.io.annotations import read_antecedents, read_dense
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.errors import InputError
from dialoggraph.evaluation.antecedents import antecedent_terms
from dialoggraph.evaluation.faithfulness import faithfulness_terms
from dialoggraph.evaluation.games import Games
from dialoggraph.evaluation.guessing import evaluate_guesses
from dialoggraph.evaluation.results import Evaluation
from dialoggraph.evaluation.round_selection import RoundChoice, with_only_rounds
from dialoggraph.evaluation.saved_scores import SAVED_SCORES, check_scores, score_resumably
from dialoggraph.evaluation.submissions import Submission, ready_to_rank
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.models.loading import ModelSource, as_model
from dialoggraph.models.outputs import Scored
from dialoggraph.models.ranker import Ranker
from dialoggraph.outputs import check_output, paths_of
from dialoggraph.processes import Processes
from dialoggraph.vision.source import ImageSource

_NO_EDGES = "the model infers no edges to hold against antecedents or to remove"


def evaluate(
    model: ModelSource,
    dialogs: DialogSource,
    features: FeatureSource | None = None,
    *,
    images: PhotoSource | None = None,
    dense: StrPath | None = None,
    rounds: RoundChoice | None = None,
    resume: StrPath | None = None,
    antecedents: StrPath | None = None,
    faithfulness: bool = False,
    shuffle_answers: bool = False,
    whole_pool: bool = False,
    task: Task | None = None,
    device: str = "auto",
    precision: Precision = "auto",
) -> Evaluation | Games:
    """Rank every round's candidates, building those that are missing. A guesser ranks the dialogs' images instead.

    Under ``torchrun`` every process must call this, and each gets the whole result.

    Args:
        model: A model, its folder or name, a list of those for an ensemble, or a function
            ``(dialog, question, candidates) -> scores``. A function with a parameter ``photo`` gets the photo too.
        dialogs: A file of dialogs, or whatever else `read_dialogs` takes.
        features: The images' features.
        images: A folder with the photos, for a model that reads photos or knows how to extract its features.
        dense: Relevance annotations, for NDCG.
        rounds: Which rounds of each dialog are scored: "all" by default, "annotated" for those with relevance
            annotations, or their numbers from 1.
        resume: A file in which a slow ranker's scores are saved as they come, and from which the same call goes on
            after an interrupt. An ``hf:`` model needs none, since it saves its scores in the cache.
        antecedents: Pronoun labels, for antecedent accuracy.
        faithfulness: Whether to measure what removing the heaviest edge does, against removing a random one.
        shuffle_answers: A guesser's control, in which each answer moves to the same round of another dialog.
        whole_pool: Whether a guesser ranks all images that have features, and not only the dialogs' own.
        task: What a function ranks; "answer" by default. A model knows its own.
        device: "auto" for a GPU if there is one, "cpu", "cuda" or "cuda:N".
        precision: "auto" for bf16 where the hardware has it, "fp32" or "bf16".

    Returns:
        An `Evaluation`, or `Games` for the task "guess".
    """
    hardware = Hardware.choose(device, precision)
    opened = as_model(model, task)
    run = _OF_TASK[opened.task]
    options = {
        "dense": dense,
        "rounds": rounds,
        "resume": resume,
        "antecedents": antecedents,
        "faithfulness": faithfulness,
        "shuffle_answers": shuffle_answers,
        "whole_pool": whole_pool,
    }
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    for name in given.keys() - signature(run).parameters.keys():
        raise InputError(f"`{name}` does not apply to a model for the {opened.task} task")
    corpus = read_dialogs(dialogs, bare=opened.task == "guess")
    source = ImageSource.of(features, images)
    opened.log_unread(corpus, source)
    return run(opened, corpus, source, hardware, **given)


def evaluate_texts(
    ranker: Ranker,
    corpus: Corpus,
    images: ImageSource,
    hardware: Hardware,
    dense: StrPath | None = None,
    antecedents: StrPath | None = None,
    faithfulness: bool = False,
    rounds: RoundChoice = "all",
    resume: StrPath | None = None,
) -> Evaluation:
    """Evaluate a model that ranks answers or next questions. The arguments are as for `evaluate`."""
    inputs = paths_of(ranker, images, dense, antecedents)
    needs_edges = antecedents is not None or faithfulness
    if resume is not None:
        if needs_edges:
            raise InputError("`resume` saves only scores, so it cannot go with `antecedents` or `faithfulness`")
        check_output(resume, SAVED_SCORES, inputs, corpus)
    relevance = {} if dense is None else read_dense(dense, corpus, ranker.task)
    corpus, built = ready_to_rank(corpus, ranker.task)
    labels = None if antecedents is None else read_antecedents(antecedents, corpus)
    corpus = with_only_rounds(corpus, ranker.task, rounds, relevance)
    rows = corpus.ranked_rounds(ranker.task)
    relevance = {row: relevance[row] for row in np.intersect1d(list(relevance), rows).astype(int).tolist()}

    score = partial(_score_everywhere, ranker, corpus, images, hardware)
    if resume is not None or getattr(ranker, "identity", None):
        if needs_edges:
            raise InputError(_NO_EDGES)
        scored = score_resumably(ranker, corpus, rows, images, hardware, resume)
    else:
        scored = score(rows)
    check_scores(corpus, rows, scored.scores)
    if needs_edges and not scored.weights.values.size:
        raise InputError(_NO_EDGES)
    structure_terms = {} if labels is None else antecedent_terms(corpus, rows, scored.weights, labels)
    if faithfulness:
        structure_terms |= faithfulness_terms(corpus, rows, scored, score)
    submission = Submission.of_scores(corpus, ranker.task, scored.scores, built, relevance)
    protocol = _protocol(ranker, hardware, rounds)
    return Evaluation(submission, relevance, structure_terms, inputs=inputs + paths_of(resume), protocol=protocol)


def _protocol(ranker: Ranker, hardware: Hardware, rounds: RoundChoice) -> dict[str, Any]:
    """Empty for a trained model on all rounds, whose folder says all that there is to say."""
    protocol = dict(getattr(ranker, "protocol", {}))
    choice = rounds if isinstance(rounds, str) else sorted(set(map(int, rounds)))
    if protocol:
        protocol.setdefault("precision", hardware.precision)
    return protocol | {"rounds": choice} if protocol or choice != "all" else {}


_OF_TASK: dict[str, Callable[..., Any]] = {
    "answer": evaluate_texts,
    "question": evaluate_texts,
    "guess": evaluate_guesses,
}


def _score_everywhere(
    ranker: Ranker,
    corpus: Corpus,
    images: ImageSource,
    hardware: Hardware,
    rounds: np.ndarray,
    cut: np.ndarray | None = None,
) -> Scored:
    """Each process scores its own share of the rounds, so that each round is counted once."""
    processes = Processes.join(hardware.device)
    # In the order of their images, since a round's last bits depend on the batch that it is in.
    order = corpus.order_of(rounds)
    share = np.array_split(order, processes.count)[processes.rank]
    own = None
    if len(share):
        own = ranker.score_rounds(corpus, rounds[share], images, hardware, cut=None if cut is None else cut[share])
    joined = Scored.join([part for part in processes.gather(own) if part is not None])
    return Scored(*(rows.take(np.argsort(order)) for rows in joined))
