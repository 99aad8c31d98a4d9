"""Reasoning over visual dialogs as graphs with an unobserved node. Names load on first use."""

import warnings
from typing import TYPE_CHECKING

from dialoggraph.lazy import exports

if TYPE_CHECKING:
    from dialoggraph import data as data
    from dialoggraph import mrf as mrf
    from dialoggraph import nn as nn
    from dialoggraph import vision as vision
    from dialoggraph import viz as viz
    from dialoggraph.app.server import serve as serve
    from dialoggraph.data.candidates import build_candidates as build_candidates
    from dialoggraph.data.corpus import Corpus as Corpus
    from dialoggraph.data.dialog import Dialog as Dialog
    from dialoggraph.data.download import download as download
    from dialoggraph.data.images.feature_files import open_features as open_features
    from dialoggraph.data.images.photos import open_photos as open_photos
    from dialoggraph.data.images.pool import Pool as Pool
    from dialoggraph.data.io.dialog_files import read_dialogs as read_dialogs
    from dialoggraph.data.io.dialog_files import write_dialogs as write_dialogs
    from dialoggraph.errors import InputError as InputError
    from dialoggraph.errors import TrainingError as TrainingError
    from dialoggraph.evaluation.diversity import diversity as diversity
    from dialoggraph.evaluation.evaluator import evaluate as evaluate
    from dialoggraph.evaluation.games import Games as Games
    from dialoggraph.evaluation.results import Evaluation as Evaluation
    from dialoggraph.evaluation.scoring import compare as compare
    from dialoggraph.evaluation.scoring import score as score
    from dialoggraph.evaluation.tables.table import Table as Table
    from dialoggraph.game.conversation import Conversation as Conversation
    from dialoggraph.models.base import BaseModel as BaseModel
    from dialoggraph.models.graph.graph_ranker import Model as Model
    from dialoggraph.models.guesser import Guesser as Guesser
    from dialoggraph.models.loading import load as load
    from dialoggraph.models.outputs import Output as Output
    from dialoggraph.models.outputs import Prediction as Prediction
    from dialoggraph.models.ranker import Example as Example
    from dialoggraph.models.ranker import Ranker as Ranker
    from dialoggraph.models.ranking_model import RankingModel as RankingModel
    from dialoggraph.models.registry import Preset as Preset
    from dialoggraph.models.registry import register as register
    from dialoggraph.models.settings import ImageInput as ImageInput
    from dialoggraph.models.settings import Settings as Settings
    from dialoggraph.models.structure import Structure as Structure
    from dialoggraph.training.objective import Objective as Objective
    from dialoggraph.training.objectives.ranking import RankingObjective as RankingObjective
    from dialoggraph.training.recipes import Recipe as Recipe
    from dialoggraph.vision import extract as extract
    from dialoggraph.vision.source import ImageSource as ImageSource
    from dialoggraph.workflows.analysis import write_analysis as write_analysis
    from dialoggraph.workflows.chat import chat as chat
    from dialoggraph.workflows.contract import check_model as check_model
    from dialoggraph.workflows.demo import demo as demo
    from dialoggraph.workflows.embedding import embed_photos as embed_photos
    from dialoggraph.workflows.embedding import embed_texts as embed_texts
    from dialoggraph.workflows.explain import explain as explain
    from dialoggraph.workflows.find import find as find
    from dialoggraph.workflows.fit import fit as fit
    from dialoggraph.workflows.inspect import inspect as inspect
    from dialoggraph.workflows.play import play as play
    from dialoggraph.workflows.table import table as table
    from dialoggraph.workflows.table import write_table as write_table
    from dialoggraph.workflows.train import train as train
    from dialoggraph.workflows.training.seeds import train_seeds as train_seeds

# PyTorch Geometric trips this on import, and users can do nothing about it.
warnings.filterwarnings("ignore", "`torch.jit.script` is ")

_HOMES = {
    **{name: name for name in ("data", "mrf", "nn", "vision", "viz")},
    "BaseModel": "models.base",
    "Conversation": "game.conversation",
    "Corpus": "data.corpus",
    "Dialog": "data.dialog",
    "Evaluation": "evaluation.results",
    "Example": "models.ranker",
    "Games": "evaluation.games",
    "Guesser": "models.guesser",
    "ImageInput": "models.settings",
    "ImageSource": "vision.source",
    "InputError": "errors",
    "Model": "models.graph.graph_ranker",
    "Objective": "training.objective",
    "Output": "models.outputs",
    "Pool": "data.images.pool",
    "Prediction": "models.outputs",
    "Preset": "models.registry",
    "Ranker": "models.ranker",
    "RankingModel": "models.ranking_model",
    "RankingObjective": "training.objectives.ranking",
    "Recipe": "training.recipes",
    "Settings": "models.settings",
    "Structure": "models.structure",
    "Table": "evaluation.tables.table",
    "TrainingError": "errors",
    "build_candidates": "data.candidates",
    "chat": "workflows.chat",
    "check_model": "workflows.contract",
    "compare": "evaluation.scoring",
    "demo": "workflows.demo",
    "diversity": "evaluation.diversity",
    "download": "data.download",
    "embed_photos": "workflows.embedding",
    "embed_texts": "workflows.embedding",
    "evaluate": "evaluation.evaluator",
    "explain": "workflows.explain",
    "extract": "vision",
    "find": "workflows.find",
    "fit": "workflows.fit",
    "inspect": "workflows.inspect",
    "load": "models.loading",
    "open_features": "data.images.feature_files",
    "open_photos": "data.images.photos",
    "play": "workflows.play",
    "read_dialogs": "data.io.dialog_files",
    "register": "models.registry",
    "score": "evaluation.scoring",
    "serve": "app.server",
    "table": "workflows.table",
    "train": "workflows.train",
    "train_seeds": "workflows.training.seeds",
    "write_analysis": "workflows.analysis",
    "write_dialogs": "data.io.dialog_files",
    "write_table": "workflows.table",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
