"""From files to a model folder."""

import logging
import os
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import msgspec

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.feature_files import FeatureSource
from dialoggraph.data.images.photos import PhotoSource
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.data.io.word_vectors import read_word_vectors
from dialoggraph.data.text.texts import NO_WORDS
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.game.players import as_answerer, as_questioner
from dialoggraph.game.reinforce import GameObjective
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.models.base import BaseModel
from dialoggraph.models.loading import model_folder, read_model
from dialoggraph.models.reloading import check_reloadable
from dialoggraph.models.starting import continued, start_words
from dialoggraph.processes import Processes
from dialoggraph.training.checkpoint import CHECKPOINT, Progress, check_same_settings
from dialoggraph.training.objective import TrainingData
from dialoggraph.training.trainer import Trainer
from dialoggraph.vision.source import ImageSource
from dialoggraph.workflows.configuration import Plan, resolve
from dialoggraph.workflows.fit import run_trainer, training_mode
from dialoggraph.workflows.run_folder import RunFolder
from dialoggraph.workflows.validation import input_digests, validation_for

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
        corpus, source = read_dialogs(dialogs), ImageSource.of(features, images)
        grows = not plan.game and dense is None
        if folder.saved is not None:
            plan = plan.resuming(folder.saved)
        elif start is None or grows:
            plan = plan.fitted_to(corpus)
        tokenizer = model.tokenizer if model else _tokenizer(plan, corpus, start, grows, folder.saved)
        vectors = None if word_vectors is None else read_word_vectors(word_vectors, tokenizer.words)
        if vectors is not None and model is None:
            plan = plan.with_defaults({"word_size": vectors[0].shape[1]})
        described = msgspec.to_builtins((plan.settings if model is None else model.settings, plan.recipe))
        if folder.saved is not None:
            check_same_settings(folder.path / CHECKPOINT, folder.saved, described[0] | described[1])
        elif start is None:
            plan.check_required()

        fresh = start is None and (model is None or model.recipe is None)
        model = _model_to_train(plan, tokenizer, source, start, model)
        if vectors is not None:
            start_words(model, *vectors)
        data = TrainingData(corpus.normalised(tokenizer.rules), source, dense, hardware, fresh)
        model.log_unread(corpus, source)
        partner = None if answerer is None else deepcopy(as_answerer(answerer))

        validate: Callable[[], dict[str, float]] = dict
        inputs = input_digests("", model, data.corpus, source)
        if val_dialogs is not None:
            held_out = read_dialogs(val_dialogs)
            given = ImageSource.of(val_features, val_images)
            val_source = ImageSource(given.features or source.features, given.photos or source.photos)
            validate = validation_for(model, partner, held_out, val_source, hardware)
            inputs |= input_digests("validation ", model, held_out, val_source)

        model.recipe = plan.recipe
        if partner is None:
            objective = model.objective(data, plan.recipe)
        else:
            objective = GameObjective(as_questioner(model), partner, data, plan.recipe)
        vocabulary = {"words": tokenizer.words, "rules": tokenizer.rules}
        progress = Progress(*described, objective.fingerprint, inputs | objective.digests, vocabulary)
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


def _tokenizer(plan: Plan, corpus: Corpus, start: BaseModel | None, grows: bool, saved: Progress | None) -> Tokenizer:
    min_count = plan.settings.min_count
    if saved is not None and saved.tokenizer is not None:
        return Tokenizer(**saved.tokenizer)
    if saved is not None:  # format version 1, which never grew a vocabulary
        return Tokenizer.fit(corpus.normalised(1), min_count) if start is None else start.tokenizer
    if start is not None:
        return start.tokenizer.extended(corpus, min_count) if grows else start.tokenizer
    tokenizer = Tokenizer.fit(corpus, min_count)
    if not set(tokenizer.words) - {NO_WORDS}:
        cause = f"no word is said {min_count} times, so there is nothing to learn from: lower min_count"
        raise InputError.at(corpus.source, None, cause if min_count > 1 else "it holds no words to learn from")
    return tokenizer


def _model_to_train(
    plan: Plan, tokenizer: Tokenizer, images: ImageSource, start: BaseModel | None, own: BaseModel | None
) -> BaseModel:
    given = own if start is None else start
    if given is None:
        model = plan.family.create(plan.settings, tokenizer, images)
    elif images.features is not None and given.image_input is None:
        raise InputError.at(
            images.features.source, None, "the model to start from is text-only and cannot take features"
        )
    else:
        model = given if start is None else continued(start, plan.settings, tokenizer)
    if plan.given & {"word_rate", "freeze_words"} and not model.word_embeddings():
        raise InputError("word_rate and freeze_words would have no effect: the model has no word embeddings")
    check_reloadable(model)  # now, not after an epoch
    return model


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
