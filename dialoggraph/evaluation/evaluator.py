"""The one evaluator, for every model and task."""

import logging
from functools import partial
from typing import Any

import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus, Task
from dialoggraph.data.images.feature_files import FeatureSource, open_features
from dialoggraph.data.images.features import Features
from dialoggraph.data.io.annotations import read_antecedents, read_dense
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.errors import InputError
from dialoggraph.evaluation.antecedents import antecedent_terms
from dialoggraph.evaluation.faithfulness import faithfulness_terms
from dialoggraph.evaluation.guessing import guess_all, with_shuffled_answers
from dialoggraph.evaluation.metrics import ranks_of
from dialoggraph.evaluation.results import Evaluation
from dialoggraph.evaluation.submissions import Submission, ready_to_rank
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.models.guesser import Guesser
from dialoggraph.models.loading import ModelSource, as_model
from dialoggraph.models.ranker import Ranker, Scored
from dialoggraph.processes import Processes

log = logging.getLogger(__name__)


def evaluate(
    model: ModelSource,
    dialogs: DialogSource,
    features: FeatureSource | None = None,
    *,
    dense: StrPath | None = None,
    antecedents: StrPath | None = None,
    faithfulness: bool = False,
    shuffle_answers: bool = False,
    whole_pool: bool = False,
    task: Task | None = None,
    device: str = "auto",
    precision: Precision = "auto",
) -> Any:
    """Rank every round's candidates, building those that are missing, for an `Evaluation`.

    A guesser ranks the dialogs' images instead, after every round, and the result is `Games`.

    Args:
        model: a model, its folder, a list of either (an ensemble), or a function
            ``(dialog, question, candidates) -> scores``.
        dense: relevance annotations, for NDCG.
        antecedents: pronoun labels, for antecedent accuracy.
        faithfulness: also measure what removing the heaviest edge does, against removing a random one.
        shuffle_answers: for a guesser, the control: each answer moves to the same round of another dialog.
        whole_pool: for a guesser, rank all images that have features.
        task: what a function ranks; "answer" by default. A model knows its own.

    Under ``torchrun`` every process must call this, and each gets the whole result.
    """
    hardware, ranker = Hardware.choose(device, precision), as_model(model, task)
    store = None if features is None else open_features(features)
    if isinstance(ranker, Guesser):
        if dense is not None or antecedents is not None or faithfulness:
            raise InputError("--dense, --antecedents and --faithfulness are for models that rank texts, not images")
        corpus = read_dialogs(dialogs, bare=True)
        pool = ranker.pool_for(corpus, store, whole_pool)
        return guess_all(ranker, with_shuffled_answers(corpus) if shuffle_answers else corpus, pool, hardware)
    if shuffle_answers or whole_pool:
        raise InputError("--shuffle-answers and --whole-pool are for models that guess images")
    if store is not None and ranker.image_input is None:
        log.info("The model is text-only, so %s is not used", store.source)
    corpus = read_dialogs(dialogs)
    relevance = {} if dense is None else read_dense(dense, corpus, ranker.task)
    corpus, built = ready_to_rank(corpus, ranker.task)
    labels = None if antecedents is None else read_antecedents(antecedents, corpus)

    rounds = corpus.ranked_rounds(ranker.task)
    score = partial(_score_everywhere, ranker, corpus, store, hardware)
    scored = score(rounds)
    scores, weights = scored.scores, scored.weights
    for value in np.flatnonzero(np.isnan(scores.values))[:1]:
        raise InputError.at(corpus.source, corpus.place(rounds[scores.row_of_value[value]]), "a score is NaN")
    if (labels is not None or faithfulness) and not weights.values.size:
        raise InputError("the model infers no edges to hold against antecedents or to remove")
    structure_terms = {} if labels is None else antecedent_terms(corpus, rounds, weights, labels)
    if faithfulness:
        structure_terms |= faithfulness_terms(corpus, rounds, scored, score)
    return Evaluation(Submission(corpus, ranker.task, ranks_of(scores), built), relevance, structure_terms)


def _score_everywhere(
    ranker: Ranker,
    corpus: Corpus,
    features: Features | None,
    hardware: Hardware,
    rounds: np.ndarray,
    cut: np.ndarray | None = None,
) -> Scored:
    """Each process scores its own share of the rounds, so that each round is counted once."""
    processes = Processes.join(hardware.device)
    # In the order of their images, since a round's last bits depend on the batch that it is in.
    order = corpus.order_of(rounds)
    share, own = np.array_split(order, processes.count)[processes.rank], None
    if len(share):
        own = ranker.score_rounds(corpus, rounds[share], features, hardware, cut=None if cut is None else cut[share])
    joined = Scored.join([part for part in processes.gather(own) if part is not None])
    return Scored(*(rows.take(np.argsort(order)) for rows in joined))
