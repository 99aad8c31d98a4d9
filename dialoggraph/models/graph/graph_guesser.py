"""GuessWhich with the image as the unobserved node."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor, nn

from dialoggraph.data.collate import Collator, RoundBatch
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.ragged import in_runs
from dialoggraph.data.rounds import Edges, guess_graphs
from dialoggraph.data.text.passages import Passages
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.hub import SIGLIP
from dialoggraph.models.base import pretrained_for
from dialoggraph.models.graph.network import Network
from dialoggraph.models.guesser import Guess, Guesser
from dialoggraph.models.registry import Preset, register
from dialoggraph.models.settings import SMALL, ImageInput, ModelSettings, NetworkSettings
from dialoggraph.models.structure import Node, Structure
from dialoggraph.nn.aligned_sum import AlignedSum
from dialoggraph.nn.image_scale import ImageScale
from dialoggraph.nn.text.sentence_cache import sentence_vectors
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.training.objective import Objective, TrainingData
from dialoggraph.training.objectives.retrieval_losses import ContrastiveObjective, ContrastiveRecipe
from dialoggraph.training.recipes import ONE_CYCLE
from dialoggraph.vision.names import same_backbone
from dialoggraph.vision.source import ImageSource

NODES_AT_ONCE = 8192
IMAGE_NODE = Node("I", "(the image)")
MATCHING = "set `pretrained` to the model that made the features, or use the preset plus"


_PLUS = {
    "bag_of_words": True,
    "link": "cued",
    "caption_dropout": 0.4,
    "dropout": 0.3,
    "word_dropout": 0.3,
    "epochs": 10,
    **ONE_CYCLE,
}
_SMALL = SMALL | {"learning_rate": 1.5e-3, "word_rate": 30, "dropout": 0.5, "word_dropout": 0.5, "weight_decay": 0.1}
_SMALL_ALIGNED = SMALL | {"word_size": 32, "hidden_size": 64, "learning_rate": 2e-3, "weight_decay": 0.1}


class GraphGuesserSettings(NetworkSettings, frozen=True):
    """The settings of a text-only `Network` that infers at least once."""

    task: Literal["guess"] = "guess"
    em_steps: Annotated[int, Meta(ge=1, le=100)] = 3


@register("graph-guesser")
class GraphGuesser(Guesser):
    """A text-only `Network` infers the image node from the caption and QA nodes, and a head maps it to a guess.

    The head is linear, or an `AlignedSum` if the pretrained encoder is one that matches images.

    Args:
        settings: The architecture.
        tokenizer: The vocabulary.
        image_input: The kind of features that are guessed.
        sentence_encoder: The pretrained encoder, if it is loaded already.
    """

    Settings: ClassVar[Any] = GraphGuesserSettings
    Recipe: ClassVar[Any] = ContrastiveRecipe
    corrects_sum = True
    presets: ClassVar[dict[str, Preset]] = {
        "plus": Preset(_PLUS, _SMALL),
        "pretrained": Preset(
            _PLUS | {"pretrained": SIGLIP, "epochs": 4},
            _SMALL_ALIGNED | {"dropout": 0.3, "word_dropout": 0.3},
        ),
    }

    def __init__(
        self,
        settings: GraphGuesserSettings,
        tokenizer: Tokenizer,
        image_input: ImageInput | None = None,
        sentence_encoder: SentenceEncoder | None = None,
    ) -> None:
        super().__init__(settings, tokenizer, image_input)
        encoder = sentence_encoder or pretrained_for(settings)
        width = self.image_input.width
        self.network = Network()
        shared = {name: getattr(settings, name) for name in NetworkSettings.__struct_fields__}
        self.network.add_modules(ModelSettings(**shared), len(tokenizer), None, encoder)
        self.aligned = None
        if encoder is not None and encoder.matches_images:
            if encoder.size != width:
                raise InputError(f"the features are {width} wide, and {settings.pretrained} {encoder.size}: {MATCHING}")
            self.aligned = AlignedSum(width, settings.hidden_size, settings.dropout, self.corrects_sum)
        else:
            self.head, self.scale = nn.Linear(settings.hidden_size, width), ImageScale(width)

    @classmethod
    def create(cls, settings: GraphGuesserSettings, tokenizer: Tokenizer, images: ImageSource) -> Self:
        """Refuses features of the right width from another model. A folder's name does not tell which it holds."""
        model = super().create(settings, tokenizer, images)
        made_by, name = model.image_input.extractor, str(settings.pretrained)
        if model.aligned is not None and made_by and not Path(name).is_dir() and not same_backbone(made_by, name):
            raise InputError(f"the features come from {made_by}, but the text encoder from {name}: {MATCHING}")
        return model

    def objective(self, data: TrainingData, recipe: ContrastiveRecipe) -> Objective:
        """Return the contrastive objective."""
        return ContrastiveObjective(self, data, recipe)

    def forward(self, batch: RoundBatch) -> tuple[Tensor, Tensor]:
        """The guesses ``[B, C]``, and the edge weights ``[EM steps, E]``."""
        graph = self.network.encode(batch)
        inferred = self.network.infer(graph)
        if self.aligned is None:
            return self.scale.spread * self.head(inferred.state).float(), inferred.alpha
        assert batch.texts.sentence_vectors is not None
        return self.aligned(graph, inferred, batch.texts.sentence_vectors[graph.text_row]).float(), inferred.alpha

    def tokenize(self, corpus: Corpus, dialogs: np.ndarray, hardware: Hardware | None = None) -> Collator:
        """Return a collator that holds a pretrained encoder's vectors for these dialogs."""
        encoder = self.pretrained_encoder
        collator = Collator(corpus, self.tokenizer, spelled=encoder is not None)
        if encoder is not None:
            collator.sentence_vectors = sentence_vectors(
                encoder, collator.corpus, Passages(corpus).observed(dialogs), hardware
            )
        return collator

    def fit_scales(self, images: Tensor, collator: Collator) -> None:
        """Take the means and the spread of the training ``images`` ``[N, C]``, and of the texts."""
        if self.aligned is None:
            self.scale.fit(images)
        else:
            self.aligned.fit(images, *self._text_vectors(collator))

    def guesses(self, collator: Collator, dialogs: np.ndarray) -> Tensor:
        """Return ``[stages, C]``: for each dialog the guess from its caption, and after each answered round."""
        dialog, pairs = collator.corpus.stages_of(dialogs)
        runs = in_runs(np.arange(len(dialog)), pairs + 2, NODES_AT_ONCE)
        batches = (collator(guess_graphs(collator.corpus, dialog[run], pairs[run])) for run in runs)
        return torch.cat([self(batch.to(self.device))[0] for batch in batches])

    def _text_vectors(self, collator: Collator) -> list[Tensor]:
        """The pretrained encoder's vectors of all captions, and those of all QA pairs."""
        corpus = collator.corpus
        known = collator.sentence_vectors
        assert known is not None
        rows = known.row[Passages(corpus).observed(corpus.by_image)]
        return [torch.from_numpy(known.vectors[part]) for part in np.split(rows, [len(corpus)])]

    def _edge_weights(self, collator: Collator, edges: Edges) -> np.ndarray:
        """``[E, EM steps]`` in the first dialog's last graph."""
        corpus = collator.corpus
        batch = collator(guess_graphs(corpus, np.zeros(1, int), corpus.answered, edges))
        return self(batch.to(self.device))[1].T.cpu().numpy()

    def _structure(self, collator: Collator, guess: Guess) -> Structure:
        return Structure.around(IMAGE_NODE, guess.dialog, self._edge_weights(collator, "all"), f"image {guess.best}")
