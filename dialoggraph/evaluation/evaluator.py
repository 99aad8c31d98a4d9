"""The one evaluator, for every model and task."""

import logging
from functools import partial

import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.annotations import read_antecedents, read_dense
from dialoggraph.data.corpus import Corpus, Task
from dialoggraph.data.dialog_files import DialogSource, read_dialogs
from dialoggraph.data.feature_files import FeatureSource, open_features
from dialoggraph.data.features import Features
from dialoggraph.errors import InputError
from dialoggraph.evaluation.antecedents import antecedent_terms
from dialoggraph.evaluation.faithfulness import faithfulness_terms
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
    faithfulness: bool = False,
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
        faithfulness: also measure what removing the heaviest edge does, against removing a random one.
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
