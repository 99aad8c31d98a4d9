"""From settings, a folder, or whatever else names a model, to the model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Task
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models import folder
from dialoggraph.models.bots.answerer import Answerer
from dialoggraph.models.bots.questioner import Questioner
from dialoggraph.models.ensemble import Ensemble
from dialoggraph.models.function_ranker import FunctionRanker, ScoringFunction
from dialoggraph.models.graph.graph_guesser import GraphGuesser
from dialoggraph.models.graph.graph_ranker import Model
from dialoggraph.models.guesser import Guesser
from dialoggraph.models.ranker import Ranker
from dialoggraph.models.settings import ImageInput, ModelSettings
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder

AnyModel = Model | Answerer | GraphGuesser | Questioner
ModelSource = Ranker | Guesser | StrPath | Sequence[Ranker | Guesser | StrPath] | ScoringFunction


def build(
    settings: ModelSettings, tokenizer: Tokenizer, image: ImageInput | None, encoder: SentenceEncoder | None = None
) -> AnyModel:
    """A model of the kind that the settings describe. Without ``encoder``, a pretrained one is fetched."""
    if settings.task == "guess":
        return (Questioner if settings.is_bot else GraphGuesser)(settings, tokenizer, image, encoder)
    return Answerer(settings, tokenizer, image) if settings.is_bot else Model(settings, tokenizer, image, encoder)


def read_model(path: StrPath) -> AnyModel:
    config, tokenizer = folder.read_description(path)
    settings, encoder = config.settings, None
    if settings.pretrained is not None:
        encoder = SentenceEncoder.described_in(Path(path) / folder.SENTENCE_ENCODER, settings.fine_tune)
    with torch.device("meta"):
        model = build(settings, tokenizer, config.image, encoder)
    folder.read_weights(path, model)
    return model.eval()


def load(path: StrPath | list[StrPath], device: str = "auto") -> Any:
    """Open a model folder as a `Model`, `Answerer`, `GraphGuesser` or `Questioner`; or a list as an `Ensemble`."""
    if isinstance(path, str | os.PathLike):
        return read_model(path).to(Hardware.choose(device).device)
    return Ensemble([as_ranker(load(member, device)) for member in path])


def as_model(source: ModelSource, task: Task | None = None) -> Ranker | Guesser:
    model: Ranker | Guesser
    if isinstance(source, Ranker | Guesser):
        model = source
    elif isinstance(source, str | os.PathLike):
        model = read_model(source)
    elif callable(source):
        model = FunctionRanker(source, task or "answer")
    elif len(source) == 1:
        model = as_model(source[0], task)
    else:
        model = Ensemble([as_ranker(member, task) for member in source])
    if task not in (None, model.task):
        raise InputError(f"the model is for the {model.task} task, not the {task} task")
    return model


def as_ranker(source: ModelSource, task: Task | None = None) -> Ranker:
    model = as_model(source, task)
    if not isinstance(model, Ranker):
        raise InputError("a model that guesses images cannot be in an ensemble")
    return model
