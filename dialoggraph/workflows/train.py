"""From files to a model folder."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from dialoggraph.atomic import StrPath
from dialoggraph.data.annotations import read_dense
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.dialog_files import DialogSource, read_dialogs
from dialoggraph.data.feature_files import FeatureSource, open_features
from dialoggraph.data.features import Features
from dialoggraph.data.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.evaluation.evaluator import evaluate
from dialoggraph.evaluation.submissions import ready_to_rank
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.models.model import Model
from dialoggraph.models.settings import ImageInput, ModelSettings
from dialoggraph.processes import Processes
from dialoggraph.training.checkpoint import FORMAT_VERSION, Progress
from dialoggraph.training.presets import resolve
from dialoggraph.training.ranking import RankingObjective
from dialoggraph.training.trainer import Trainer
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
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    precision: Precision = "auto",
    **settings: Any,
) -> Model:
    """Train a model into the folder ``out``, and return it.

    Args:
        features: without them the model is text-only.
        val_dialogs: evaluated after each epoch, with ``val_features`` or else ``features``.
        preset: "plus" (the default), "paper" or a baseline. ``small`` shrinks it for a CPU.
        config: a YAML file of settings.
        init: a model folder to fine-tune, which fixes the architecture and the vocabulary.
        dense: relevance annotations of ``dialogs``; only the dialogs that have one are trained on.
        resume: go on from the checkpoint in ``out``, if there is one.
        overwrite: replace a run in ``out``.
        settings: any setting by name, such as ``task``, ``epochs``, ``seed``, ``graph`` or ``em_steps``.
    """
    hardware = Hardware.choose(device, precision)
    processes = Processes.join(hardware.device)
    start = None if init is None else Model.load(init)
    chosen = resolve(preset, small, config, None if start is None else start.settings, **settings)
    folder = RunFolder(Path(out), chosen.run.tensorboard)
    resuming = folder.check(resume=resume, overwrite=overwrite, init=init)
    processes.gather(None)  # all must have seen the folder before the main process writes to it

    store = None if features is None else open_features(features)
    if val_features is not None and (store is None or val_dialogs is None):
        raise InputError("validation features need both training features and validation dialogs")
    corpus = read_dialogs(dialogs)
    relevance = None if dense is None else read_dense(dense, corpus, chosen.model.task)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(chosen.training.seed)
        model = _new_model(chosen.model, corpus, store, start)
        validate = _validation(model, val_dialogs, store if val_features is None else val_features, device, precision)
        objective = RankingObjective(model, corpus, store, chosen.training, relevance, hardware)
        progress = Progress(FORMAT_VERSION, chosen.model, chosen.training, objective.fingerprint)
        trainer = Trainer(objective, progress, chosen.run, hardware, processes, folder.path, validate, folder.report)
        log.info(
            "Training %.1fM parameters on %d dialogs, %d words, %s, on %s in %s",
            sum(parameter.numel() for parameter in model.parameters()) / 1e6,
            len(objective.dialogs),
            len(model.tokenizer.words),
            f"{model.image_input.width}-d features" if model.image_input else "text only",
            hardware.device,
            "bf16" if hardware.bf16 else "fp32",
        )
        if resuming:
            trainer.resume()
        if processes.is_main:
            folder.prepare(keep_run=resuming)
        trainer.fit()
    processes.gather(None)
    return model.eval()


def _new_model(settings: ModelSettings, corpus: Corpus, features: Features | None, start: Model | None) -> Model:
    if start is None:
        if features is not None and settings.fusion == "none" and settings.readout == "state":
            raise InputError("with fusion none and readout state, nothing would use the image features")
        image = None if features is None else ImageInput(features.width, features.extractor)
        return Model(settings, Tokenizer.fit(corpus, settings.min_count), image)
    if features is not None and start.image_input is None:
        raise InputError.at(features.source, None, "the model to start from is text-only and cannot take features")
    model = Model(settings, start.tokenizer, start.image_input, start.text_encoder.sentence_encoder)
    model.load_state_dict(start.state_dict())
    return model


def _validation(
    model: Model, dialogs: DialogSource | None, features: FeatureSource | None, device: str, precision: Precision
) -> Callable[[], dict[str, float]]:
    if dialogs is None:
        return dict
    corpus, _ = ready_to_rank(read_dialogs(dialogs), model.task)
    if (corpus.candidates(model.task).target < 0).all():
        raise InputError.at(corpus.source, None, "it has no true answers to validate on")
    store = None if features is None else open_features(features)
    model.collator(corpus, store)  # refuse wrong features now, not after an epoch

    def validate() -> dict[str, float]:
        metrics = evaluate(model, corpus, store, device=device, precision=precision).metrics
        return {name: value for name, value in metrics.items() if name != "rounds"}

    return validate
