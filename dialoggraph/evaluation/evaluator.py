"""The one evaluator, for every model and task."""

import logging

import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.annotations import read_antecedents, read_dense
from dialoggraph.data.corpus import Corpus, Task
from dialoggraph.data.dialog_files import DialogSource, read_dialogs
from dialoggraph.data.feature_files import FeatureSource, open_features
from dialoggraph.data.features import Features
from dialoggraph.data.ragged import Ragged
from dialoggraph.errors import InputError
from dialoggraph.evaluation.antecedents import antecedent_terms
from dialoggraph.evaluation.metrics import ranks_of
from dialoggraph.evaluation.results import Evaluation
from dialoggraph.evaluation.submissions import Submission, ready_to_rank
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.models.loading import RankerSource, as_ranker
from dialoggraph.models.ranker import Ranker, Scored
from dialoggraph.processes import Processes

log = logging.getLogger(__name__)


def evaluate(
    model: RankerSource,
    dialogs: DialogSource,
    features: FeatureSource | None = None,
    *,
    dense: StrPath | None = None,
    antecedents: StrPath | None = None,
    task: Task | None = None,
    device: str = "auto",
    precision: Precision = "auto",
) -> Evaluation:
    """Rank every round's candidates, building those that are missing.

    Args:
        model: a model, its folder, a list of either (an ensemble), or a function
            ``(dialog, question, candidates) -> scores``.
        dense: relevance annotations, for NDCG.
        antecedents: pronoun labels, for antecedent accuracy.
        task: what a function ranks; "answer" by default. A model knows its own.

    Under ``torchrun`` every process must call this, and each gets the whole result.
    """
    hardware, ranker = Hardware.choose(device, precision), as_ranker(model, task)
    store = None if features is None else open_features(features)
    if store is not None and ranker.image_input is None:
        log.info("The model is text-only, so %s is not used", store.source)
    corpus = read_dialogs(dialogs)
    relevance = {} if dense is None else read_dense(dense, corpus, ranker.task)
    corpus, built = ready_to_rank(corpus, ranker.task)
    labels = None if antecedents is None else read_antecedents(antecedents, corpus)

    rounds = corpus.ranked_rounds(ranker.task)
    scores, weights = _score_everywhere(ranker, corpus, rounds, store, hardware)
    for value in np.flatnonzero(np.isnan(scores.values))[:1]:
        raise InputError.at(corpus.source, corpus.place(rounds[scores.row_of_value[value]]), "a score is NaN")
    structure_terms = {}
    if antecedents is not None and labels is not None:
        if not weights.values.size:
            raise InputError.at(antecedents, None, "the model infers no edges to hold against these labels")
        structure_terms = antecedent_terms(corpus, rounds, weights, labels)
    return Evaluation(Submission(corpus, ranker.task, ranks_of(scores), built), relevance, structure_terms)


def _score_everywhere(
    ranker: Ranker, corpus: Corpus, rounds: np.ndarray, features: Features | None, hardware: Hardware
) -> Scored:
    """Each process scores its own share of the rounds, so that each round is counted once."""
    processes = Processes.join(hardware.device)
    # In the order of their images, since a round's last bits depend on the batch that it is in.
    ordered = corpus.rounds_of(corpus.by_image)
    ordered = ordered[np.isin(ordered, rounds)]
    share = np.array_split(ordered, processes.count)[processes.rank]
    own = ranker.score_rounds(corpus, share, features, hardware) if len(share) else None
    parts = [part for part in processes.gather(own) if part is not None]
    return Scored(*(Ragged.join(pieces).take(np.argsort(ordered)) for pieces in zip(*parts, strict=True)))
