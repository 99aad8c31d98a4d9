"""From files to a model folder."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.feature_files import FeatureSource, open_features
from dialoggraph.data.images.features import Features
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.game.players import as_answerer, as_questioner
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.models.graph.graph_guesser import GraphGuesser
from dialoggraph.models.graph.graph_ranker import Model
from dialoggraph.models.loading import AnyModel, build, read_model
from dialoggraph.models.settings import ImageInput, ModelSettings
from dialoggraph.processes import Processes
from dialoggraph.training.checkpoint import FORMAT_VERSION, Progress
from dialoggraph.training.trainer import Trainer
from dialoggraph.workflows.configuration import resolve
from dialoggraph.workflows.objectives import objective_for, validation_for
from dialoggraph.workflows.run_folder import RunFolder

log = logging.getLogger(__name__)


def train(
    dialogs: DialogSource,
    out: StrPath,
    *,
    features: FeatureSource | None = None,
    val_dialogs: DialogSource | None = None,
    val_features: FeatureSource | None = None,
    preset: str | None = None,
    small: bool = False,
    config: StrPath | None = None,
    init: StrPath | None = None,
    dense: StrPath | None = None,
    answerer: StrPath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    precision: Precision = "auto",
    **settings: Any,
) -> Any:
    """Train a model into the folder ``out``, and return it.

    Args:
        features: without them the model is text-only.
        val_dialogs: evaluated after each epoch, with ``val_features`` or else ``features``.
        preset: "plus" by default. ``small`` shrinks it for a CPU.
        config: a YAML file of settings.
        init: a model folder to fine-tune, which fixes the architecture and the vocabulary.
        dense: relevance annotations of ``dialogs``; only the dialogs that have one are trained on.
        answerer: for the task "game", the A-Bot that plays with ``init``. It learns too, into ``out/answerer``.
        resume: go on from the checkpoint in ``out``, if there is one.
        overwrite: replace a run in ``out``.
        settings: any setting by name, such as ``task``, ``epochs``, ``seed``, ``graph`` or ``em_steps``.
    """
    hardware = Hardware.choose(device, precision)
    processes = Processes.join(hardware.device)
    start = None if init is None else read_model(init)
    chosen = resolve(preset, small, config, None if start is None else start.settings, **settings)
    if chosen.game != (answerer is not None):
        raise InputError("--task game and --answerer go together")
    partner = None if answerer is None else as_answerer(answerer)
    if partner is not None and init is not None:
        as_questioner(init)
    folder = RunFolder(Path(out), chosen.run.tensorboard)
    resuming = folder.check(resume=resume, overwrite=overwrite, init=init, answerer=answerer)
    processes.gather(None)  # all must have seen the folder before the main process writes to it

    store = None if features is None else open_features(features)
    if val_features is not None and (store is None or val_dialogs is None):
        raise InputError("validation features need both training features and validation dialogs")
    corpus = read_dialogs(dialogs)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(chosen.training.seed)
        model = _new_model(chosen.model, corpus, store, start)
        validate: Callable[[], dict[str, float]] = dict
        if val_dialogs is not None:
            val_store = store if val_features is None else open_features(val_features)
            validate = validation_for(model, partner, read_dialogs(val_dialogs), val_store, hardware)
        objective = objective_for(model, partner, corpus, store, chosen.training, hardware, dense, fresh=start is None)
        progress = Progress(FORMAT_VERSION, chosen.model, chosen.training, objective.fingerprint)
        trainer = Trainer(objective, progress, chosen.run, hardware, processes, folder.path, validate, folder.report)
        log.info(
            "Training %.1fM parameters on %d dialogs, %d words, %s, on %s in %s",
            sum(parameter.numel() for parameter in trainer.parameters) / 1e6,
            len(objective.dialogs),
            len(model.tokenizer.words),
            f"{model.image_input.width}-d features" if model.image_input else "text only",
            hardware.device,
            hardware.precision,
        )
        if resuming:
            trainer.resume()
        if processes.is_main:
            folder.prepare(keep_run=resuming)
        trainer.fit()
    processes.gather(None)
    return model.eval()


def _new_model(settings: ModelSettings, corpus: Corpus, features: Features | None, start: AnyModel | None) -> AnyModel:
    if start is None:
        if (
            features is not None
            and settings.encodes_candidates
            and settings.fusion == "none"
            and settings.readout == "state"
        ):
            raise InputError("with fusion none and readout state, nothing would use the image features")
        image = None if features is None else ImageInput(features.width, features.extractor)
        tokenizer = Tokenizer.fit(corpus, settings.min_count)
        if settings.is_bot and not tokenizer.words:
            cause = f"no word is said {settings.min_count} times, so the bot could say nothing: lower min_count"
            raise InputError.at(corpus.source, None, cause)
        model = build(settings, tokenizer, image)
        if isinstance(model, GraphGuesser):
            model.check_extractor()
        if isinstance(model, Model):
            model.text_encoder.start_embeddings(tokenizer.words)
        return model
    if features is not None and start.image_input is None:
        raise InputError.at(features.source, None, "the model to start from is text-only and cannot take features")
    model = build(settings, start.tokenizer, start.image_input, start.pretrained_encoder)
    model.load_state_dict(start.state_dict())
    return model
