"""The model that a run starts with, and the settings that depend on its data."""

from msgspec.structs import asdict

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.io.word_vectors import read_word_vectors
from dialoggraph.data.text.texts import NO_WORDS
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.models.base import BaseModel
from dialoggraph.models.reloading import check_reloadable
from dialoggraph.training.checkpoint import CHECKPOINT, Progress, check_same_settings
from dialoggraph.vision.source import ImageSource
from dialoggraph.workflows.training.configuration import Plan
from dialoggraph.workflows.training.run_folder import RunFolder
from dialoggraph.workflows.training.starting import continued, start_from_cooccurrence, start_words


def prepare_model(
    plan: Plan,
    corpus: Corpus,
    images: ImageSource,
    folder: RunFolder,
    start: BaseModel | None,
    own: BaseModel | None,
    word_vectors: StrPath | None,
    dense: bool,
) -> tuple[Plan, BaseModel]:
    """The final plan, and a new model, a copy of ``start`` to fine-tune, or the user's ``own``."""
    grows = not (plan.game or dense)
    if folder.saved is not None:
        plan = plan.resuming(folder.saved)
    elif start is None or grows:
        plan = plan.fitted_to(corpus)
    tokenizer = _tokenizer(plan, corpus, start, grows, folder.saved) if own is None else own.tokenizer
    vectors = None if word_vectors is None else read_word_vectors(word_vectors, tokenizer.words)
    if vectors is not None and own is None:
        plan = plan.with_defaults({"word_size": vectors[0].shape[1]})
    if folder.saved is not None:  # before any slow work
        settings = plan.settings if own is None else own.settings
        check_same_settings(folder.path / CHECKPOINT, folder.saved, asdict(settings) | asdict(plan.recipe))
    elif start is None:
        plan.check_required()
    model = _model_to_train(plan, tokenizer, images, start, own)
    if vectors is not None:
        start_words(model, *vectors)
    if getattr(plan.recipe, "cooccurrence_start", False) and folder.saved is None:
        if start is None and own is None and vectors is None and model.pretrained_encoder is None:
            start_from_cooccurrence(model, corpus)
        elif "cooccurrence_start" in plan.given:
            raise InputError("cooccurrence_start would have no effect: the words have their vectors already")
    return plan, model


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
