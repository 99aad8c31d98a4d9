"""For each kind of model, what trains it and what validates it."""

from collections.abc import Callable

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.features import Features
from dialoggraph.data.io.annotations import read_dense
from dialoggraph.errors import InputError
from dialoggraph.evaluation.evaluator import evaluate
from dialoggraph.evaluation.games import Games
from dialoggraph.evaluation.guessing import guess_all
from dialoggraph.evaluation.submissions import ready_to_rank
from dialoggraph.game.players import as_questioner
from dialoggraph.game.reinforce import GameObjective
from dialoggraph.game.self_play import SelfPlay
from dialoggraph.hardware import Hardware
from dialoggraph.models.bots.answerer import Answerer
from dialoggraph.models.graph.graph_guesser import GraphGuesser
from dialoggraph.models.graph.graph_ranker import Model
from dialoggraph.models.guesser import Guesser
from dialoggraph.models.loading import AnyModel
from dialoggraph.training.objective import Objective
from dialoggraph.training.objectives.generation import GenerationObjective
from dialoggraph.training.objectives.ranking import RankingObjective
from dialoggraph.training.objectives.retrieval_losses import ContrastiveObjective, RegressionObjective
from dialoggraph.training.recipes import TrainingSettings


def objective_for(
    model: AnyModel,
    partner: Answerer | None,
    corpus: Corpus,
    features: Features | None,
    settings: TrainingSettings,
    hardware: Hardware,
    dense: StrPath | None,
    fresh: bool,
) -> Objective:
    """``partner`` is the answerer in a game. A ``fresh`` model has not been trained before."""
    if isinstance(model, Model):
        relevance = None if dense is None else read_dense(dense, corpus, model.task)
        return RankingObjective(model, corpus, features, settings, relevance, hardware)
    if dense is not None:
        raise InputError("--dense is for models that learn from candidates, not for abot or a guesser")
    if isinstance(model, Answerer):
        return GenerationObjective(model, corpus, features, fresh)
    if isinstance(model, GraphGuesser):
        return ContrastiveObjective(model, corpus, features, settings, hardware, fresh)
    if partner is None:
        return RegressionObjective(model, corpus, features, settings, hardware, fresh)
    return GameObjective(as_questioner(model), partner, corpus, features, settings, hardware)


def validation_for(
    model: AnyModel, partner: Answerer | None, corpus: Corpus, features: Features | None, hardware: Hardware
) -> Callable[[], dict[str, float]]:
    """Whatever is wrong with the dialogs or the features is refused now, not after an epoch."""
    if isinstance(model, Guesser):
        pool = model.pool_for(corpus, features)
        if partner is None:
            return lambda: _last_round(guess_all(model, corpus, pool, hardware))
        return lambda: _last_round(SelfPlay(as_questioner(model), partner, pool)(corpus, hardware))
    corpus, _ = ready_to_rank(corpus, model.task)
    if (corpus.candidates(model.task).target < 0).all():
        raise InputError.at(corpus.source, None, "it has no true answers to validate on")
    model.collator(corpus, features)

    def validate() -> dict[str, float]:
        result = evaluate(model, corpus, features, device=str(hardware.device), precision=hardware.precision)
        return {name: value for name, value in result.metrics.items() if name != "rounds"}

    return validate


def _last_round(games: Games) -> dict[str, float]:
    return {name: games[name][-1] for name in ("mpr", "r1", "r5", "r10", "median_rank")}
