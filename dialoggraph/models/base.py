"""The base of every model family: its settings, its objective and its folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
import torch
from torch import nn

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.feature_files import FeatureSource
from dialoggraph.data.images.features import Features
from dialoggraph.data.io.tensor_files import write_tensors
from dialoggraph.data.text.passages import log_cut_texts
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models import folder, registry
from dialoggraph.models.reloading import check_reloadable
from dialoggraph.models.settings import SIZES_AND_DROPOUT, ImageInput, Settings
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.training.objective import Objective, TrainingData
from dialoggraph.training.recipes import WordRecipe
from dialoggraph.vision.names import same_backbone
from dialoggraph.vision.source import ImageSource

log = logging.getLogger(__name__)


class BaseModel(nn.Module):
    """A model family is a registered subclass of this. To rank answers or questions, start from `RankingModel`.

    A subclass builds all of its modules from the three arguments, so that a folder can be loaded again.

    Args:
        settings: An instance of the family's ``Settings``.
        tokenizer: The vocabulary.
        image_input: The kind of features that the model reads, or None for a text-only model.

    Attributes:
        Settings: The struct of the family's architecture. Each field is a keyword of `train`.
        Recipe: The struct of its training settings, likewise.
        tasks: The tasks that it serves. The first is the default.
        presets: Its named settings. Without any, the family's name is its one preset.
        generates: "question" or "answer", if the model can write such texts in a game.
        source: The folder that the model was loaded from, if any.
        recipe: How this model was last trained, if that is known.
    """

    Settings: ClassVar[Any] = Settings
    Recipe: ClassVar[Any] = WordRecipe
    tasks: ClassVar[tuple[str, ...]] = ("answer", "question")
    presets: ClassVar[dict[str, registry.Preset]] = {}
    generates: str | None = None
    cuts_texts = True

    def __init__(self, settings: Any, tokenizer: Tokenizer, image_input: ImageInput | None = None) -> None:
        super().__init__()
        if settings.task not in self.tasks:
            raise InputError(f"{type(self).__name__} does not serve the {settings.task} task")
        self.settings = settings
        self.task = settings.task
        self.tokenizer = tokenizer
        self.image_input = image_input
        self.recipe: Any = None
        self.source: Path | None = None
        self.weights_stamps: set[tuple[int, int] | None] = set()

    @classmethod
    def create(cls, settings: Any, tokenizer: Tokenizer, images: ImageSource) -> Self:
        """A new model for `train`. Override it for checks and starting values that loading should skip."""
        if images.features is None and images.photos is not None:
            raise InputError("this model learns from features: `extract` them from the photos and pass `features`")
        features = images.features
        return cls(settings, tokenizer, None if features is None else ImageInput(features.width, features.extractor))

    def objective(self, data: TrainingData, recipe: Any) -> Objective:
        """What trains this model on ``data``, with an instance of the family's ``Recipe``."""
        raise NotImplementedError(f"{type(self).__name__} has no objective")

    @property
    def reads(self) -> set[str]:
        """Which of "question", "history" and "image" the model claims to read. `check_model` tests each claim."""
        claims = {"history": True, "question": self.task == "answer", "image": self.image_input is not None}
        return {name for name, holds in claims.items() if holds}

    def log_unread(self, corpus: Corpus, images: ImageSource) -> None:
        """Tell the user what the model will not read of these inputs."""
        log_cut_texts(corpus.normalised(self.tokenizer.rules), self.task)
        if images.features is not None and self.image_input is None:
            log.info("The model reads no features, so %s is not used", images.features.source)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def name(self) -> str:
        """The preset that the model's architecture fits best, or else its family."""
        return self.preset_name or registry.family_name(type(self)) or type(self).__name__

    @property
    def preset_name(self) -> str | None:
        presets = registry.presets_of(type(self))
        return next((name for name in presets if not self.differences_from(name)), None)

    def differences_from(self, preset: str) -> dict[str, Any]:
        """The values of one of the family's presets that this model does not have, apart from sizes and dropout."""
        presets = registry.presets_of(type(self))
        telling = {name for known in presets.values() for name in known.values} - SIZES_AND_DROPOUT
        wanted = {name: presets[preset].values.get(name, default) for name, default in defaults(self.Settings).items()}
        if wanted.get("pretrained") and self.settings.pretrained:  # any encoder will do
            telling.remove("pretrained")
        return {
            name: value for name, value in wanted.items() if name in telling and value != getattr(self.settings, name)
        }

    def describe(self) -> dict[str, Any]:
        """Facts about the model, as `inspect` prints them."""
        return {
            "family": registry.family_name(type(self)),
            "preset": self.preset_name or "none",
            "parameters": sum(parameter.numel() for parameter in self.parameters()),
            "words": len(self.tokenizer.words),
            "image": msgspec.to_builtins(self.image_input) or "text only",
            "settings": msgspec.to_builtins(self.settings),
            "recipe": msgspec.to_builtins(self.recipe) or "unknown",
        }

    def word_embeddings(self) -> list[nn.Embedding]:
        """The embeddings that word vectors start, and that ``word_rate`` and ``freeze_words`` apply to."""
        foreign = set() if self.pretrained_encoder is None else set(self.pretrained_encoder.modules())
        embeddings = (module for module in self.modules() if isinstance(module, nn.Embedding) and module not in foreign)
        return [embedding for embedding in embeddings if embedding.num_embeddings == len(self.tokenizer)]

    def rate_factors(self, recipe: Any) -> dict[nn.Parameter, float]:
        """The factor on the learning rate for each parameter that should not simply get all of it."""
        factor = 0.0 if recipe.freeze_words else recipe.word_rate
        return {embedding.weight: factor for embedding in self.word_embeddings()}  # type: ignore[misc]

    @property
    def pretrained_encoder(self) -> SentenceEncoder | None:
        return next((module for module in self.modules() if isinstance(module, SentenceEncoder)), None)

    @property
    def backbones(self) -> dict[str, Any]:
        """The pretrained modules that the constructor takes by keyword, so that a rebuilt model can share them."""
        return {} if self.pretrained_encoder is None else {"sentence_encoder": self.pretrained_encoder}

    @classmethod
    def read_backbones(cls, path: Path, settings: Any) -> dict[str, Any]:
        """`backbones` for the model in a folder."""
        if not (path / folder.SENTENCE_ENCODER).exists() and getattr(settings, "pretrained", None) is None:
            return {}
        fine_tune = getattr(settings, "fine_tune", False)
        return {"sentence_encoder": SentenceEncoder.described_in(path / folder.SENTENCE_ENCODER, fine_tune)}

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the model as a folder that `load` opens.

        Args:
            path: A new folder, or the one that this model came from.
            overwrite: Whether to replace another model. Files that are not a model's are never replaced.
        """
        path = Path(path)
        with folder.locked(path):
            if found := [name for name in folder.FILES if (path / name).exists()]:
                if not folder.holds_model(path):
                    raise InputError.at(path, None, f"its {', '.join(found)} would be lost: use another folder")
                if not overwrite and folder.weights_stamp(path) not in self.weights_stamps:
                    cause = "it already holds another model: use another folder, or pass `overwrite=True`"
                    raise InputError.at(path, None, cause)
            self.write(path)

    def write(self, path: Path) -> None:
        """As `save`, into a folder that the caller has made sure of."""
        family = check_reloadable(self)
        if self.pretrained_encoder is not None:
            folder.write_sentence_encoder(path, self.pretrained_encoder)
        write_tensors(path / folder.WEIGHTS, self.state_dict(), {"tokenizer": self.tokenizer.digest})
        self.weights_stamps.add(folder.weights_stamp(path))
        self.tokenizer.save(path / folder.TOKENIZER)
        if self.recipe is None:
            (path / folder.RECIPE).unlink(missing_ok=True)
        else:
            folder.write_json(path / folder.RECIPE, self.recipe)
        settings, image = msgspec.to_builtins((self.settings, self.image_input))
        folder.write_json(path / folder.CONFIG, folder.Config(folder.FORMAT_VERSION, settings, image, family))

    def checked_features(self, images: ImageSource | FeatureSource | None, needed_for: str) -> Features | None:
        """The features, once they are known to be of this model's kind; None for a text-only model."""
        known = self.image_input
        if known is None:
            return None
        features = ImageSource.of(images).features_by(known.extractor)
        if features is None:
            raise InputError(f"the model needs image features, {known.width} wide, for {needed_for}")
        if features.width != known.width:
            cause = f"the features are {features.width} wide, but the model was trained on a width of {known.width}"
            raise InputError.at(features.source, None, cause)
        if features.extractor and known.extractor and not same_backbone(features.extractor, known.extractor):
            cause = f"the features come from {features.extractor}, but the model's extractor is {known.extractor}"
            raise InputError.at(features.source, None, cause)
        return features

    @contextmanager
    def evaluating(self, hardware: Hardware | None = None) -> Iterator[Hardware]:
        """Eval mode on the given hardware, or in fp32 in place; afterwards the mode and the place that it had."""
        home = self.device
        was_training = self.training
        hardware = hardware or Hardware(home, bf16=False)
        in_place = hardware.device == home  # Even a move to the same device takes milliseconds.
        try:
            (self if in_place else self.to(hardware.device)).eval()
            with torch.no_grad(), hardware.autocast():
                yield hardware
        finally:
            (self if in_place else self.to(home)).train(was_training)


def defaults(struct: Any) -> dict[str, Any]:
    return {field.name: field.default for field in msgspec.structs.fields(struct)}


def pretrained_for(settings: Any, fine_tune: bool = False) -> SentenceEncoder | None:
    """The sentence encoder that a new model starts from."""
    return None if settings.pretrained is None else SentenceEncoder.pretrained(settings.pretrained, fine_tune)
