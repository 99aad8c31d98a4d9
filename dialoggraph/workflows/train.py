"""From files to a model folder."""

import logging
import os
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import msgspec

from dialoggraph.atomic import StrPath
from dialoggraph.data.images.feature_files import FeatureSource
from dialoggraph.data.images.photos import PhotoSource
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.errors import InputError
from dialoggraph.game.players import as_answerer, as_questioner
from dialoggraph.game.reinforce import GameObjective
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.models.base import BaseModel
from dialoggraph.models.loading import model_folder, read_model
from dialoggraph.models.reloading import check_reloadable
from dialoggraph.processes import Processes
from dialoggraph.training.checkpoint import Progress
from dialoggraph.training.objective import TrainingData
from dialoggraph.training.trainer import Trainer
from dialoggraph.vision.source import ImageSource
from dialoggraph.workflows.fit import run_trainer, training_mode
from dialoggraph.workflows.training.configuration import Plan, resolve
from dialoggraph.workflows.training.preparation import prepare_model
from dialoggraph.workflows.training.run_folder import RunFolder
from dialoggraph.workflows.training.validation import input_digests, validation_for

log = logging.getLogger(__name__)


def train(
    dialogs: DialogSource,
    out: StrPath,
    *,
    features: FeatureSource | None = None,
    images: PhotoSource | None = None,
    val_dialogs: DialogSource | None = None,
    val_features: FeatureSource | None = None,
    val_images: PhotoSource | None = None,
    preset: str | None = None,
    small: bool = False,
    config: StrPath | None = None,
    model: BaseModel | None = None,
    init: StrPath | BaseModel | None = None,
    word_vectors: StrPath | None = None,
    dense: StrPath | None = None,
    answerer: StrPath | BaseModel | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    precision: Precision = "auto",
    **settings: Any,
) -> BaseModel:
    """Train a model into the folder ``out``, and return it as it is after the last epoch.

    Args:
        dialogs: A file of dialogs, or whatever else `read_dialogs` takes.
        out: The run's folder.
        features: The images' features. Without them or ``images`` the model is text-only.
        images: A folder with the photos, for a model that reads photos.
        val_dialogs: Dialogs to evaluate after each epoch. The best epoch's model is kept in ``out/best``.
        val_features: Their features; by default ``features``.
        val_images: Their photos; by default ``images``.
        preset: A built-in preset or the name of a registered model; by default "plus".
        small: Whether to shrink the preset to suit a CPU.
        config: A YAML file of settings.
        model: A model that you built, which is trained in place.
        init: A model or its folder, of which a copy is fine-tuned. It fixes the architecture and keeps its recipe,
            and its vocabulary grows by the new words.
        word_vectors: A GloVe text file to start the word embeddings from. Set ``freeze_words`` to keep them so.
        dense: Relevance annotations of ``dialogs``. Only the dialogs that have one are trained on.
        answerer: For the task "game", the A-Bot that plays with ``init``. It learns too, into ``out/answerer``.
        resume: Whether to go on from the checkpoint in ``out``, if there is one.
        overwrite: Whether to replace a run in ``out``, which happens once the new one has finished.
        device: "auto" for a GPU if there is one, "cpu", "cuda" or "cuda:N".
        precision: "auto" for bf16 where the hardware has it, "fp32" or "bf16".
        settings: Any setting by name, such as ``task``, ``epochs``, ``seed``, ``link`` or ``em_steps``.
    """
    hardware = Hardware.choose(device, precision)
    processes = Processes.join(hardware.device)
    if model is not None and (init is not None or not isinstance(model, BaseModel)):
        raise InputError("`model` takes a model object, and excludes `init`; a name goes to `preset`")
    with training_mode(0):
        start = None if init is None else _opened(init)
    plan = resolve(preset, small, config, start, model, **settings)
    _check_arguments(plan, dense, answerer, word_vectors is not None and start is not None)
    if (val_features is not None and features is None) or (val_dialogs is None and (val_features or val_images)):
        raise InputError("validation features need both training features and validation dialogs")

    folder = RunFolder(out, processes, plan.run.tensorboard)
    starts = [model_folder(source) for source in (init, answerer) if isinstance(source, str | os.PathLike)]
    with folder.claimed(resume=resume, overwrite=overwrite, starts=starts), training_mode(plan.recipe.seed):
        corpus = read_dialogs(dialogs)
        source = ImageSource.of(features, images)
        fresh = start is None and (model is None or model.recipe is None)
        plan, model = prepare_model(plan, corpus, source, folder, start, model, word_vectors, dense is not None)
        model.log_unread(corpus, source)
        data = TrainingData(corpus.normalised(model.tokenizer.rules), source, dense, hardware, fresh)
        partner = None if answerer is None else deepcopy(as_answerer(answerer))

        validate: Callable[[], dict[str, float]] = dict
        digests = input_digests("", model, data.corpus, source)
        if val_dialogs is not None:
            held_out = read_dialogs(val_dialogs)
            given = ImageSource.of(val_features, val_images)
            val_source = ImageSource(given.features or source.features, given.photos or source.photos)
            validate = validation_for(model, partner, held_out, val_source, hardware)
            digests |= input_digests("validation ", model, held_out, val_source)

        model.recipe = plan.recipe
        if partner is None:
            objective = model.objective(data, plan.recipe)
        else:
            objective = GameObjective(as_questioner(model), partner, data, plan.recipe)
        progress = Progress(
            model=msgspec.to_builtins(model.settings),
            training=msgspec.to_builtins(plan.recipe),
            data=objective.fingerprint,
            inputs=digests | objective.digests,
            tokenizer={"words": model.tokenizer.words, "rules": model.tokenizer.rules},
        )
        trainer = Trainer(objective, plan.recipe, plan.run, hardware, processes, folder.path, progress, validate)
        _log_start(trainer, model)
        run_trainer(trainer, folder)
    return model.eval()


def _opened(source: StrPath | BaseModel) -> BaseModel:
    if isinstance(source, str | os.PathLike):
        return read_model(source)
    if not isinstance(source, BaseModel):
        raise InputError(f"`init` takes a model or its folder, not {type(source).__name__}")
    check_reloadable(source)
    return source


def _check_arguments(plan: Plan, dense: object, answerer: object, restarts_words: bool) -> None:
    if plan.game != (answerer is not None):
        raise InputError('`task="game"` and `answerer` go together')
    if dense is not None and not hasattr(plan.recipe, "dense_weight"):
        raise InputError("`dense` is for models that learn from candidates, not for abot or a guesser")
    if restarts_words:
        raise InputError("`word_vectors` would undo what the model in `init` has learned: give only one of them")
    idle = {"dense_weight": dense is None, "pretrained_rate": not getattr(plan.settings, "fine_tune", False)}
    for name in plan.given & idle.keys():
        if idle[name] and plan.values[name] != getattr(type(plan.recipe)(), name):
            raise InputError(
                f"{name} would have no effect without `{'dense' if name == 'dense_weight' else 'fine_tune'}`"
            )


def _log_start(trainer: Trainer, model: BaseModel) -> None:
    log.info(
        "Training %.1fM parameters for %d steps on %d dialogs, %d words, %s, on %s in %s",
        sum(parameter.numel() for parameter in trainer.parameters) / 1e6,
        trainer.steps,
        len(trainer.objective.examples),
        len(model.tokenizer.words),
        "with images" if model.image_input is not None or "image" in model.reads else "text only",
        trainer.hardware.device,
        trainer.hardware.precision,
    )
