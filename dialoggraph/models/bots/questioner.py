"""ReCap and Q-Bot: they ask questions and regress the image's vector."""

from copy import deepcopy
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dialoggraph.data.collate import moved
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.io.records import corpus_of_openings
from dialoggraph.data.ragged import in_runs
from dialoggraph.data.text.passages import Passages
from dialoggraph.data.text.tokenized import TokenizedCorpus
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.data.turns import Turns
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.base import pretrained_for
from dialoggraph.models.bots.common import BOT, SMALL_BOT, encoder_embeddings
from dialoggraph.models.guesser import Guesser
from dialoggraph.models.registry import Preset, register
from dialoggraph.models.settings import ImageInput, LSTMSettings
from dialoggraph.nn.generation.decoder import Decoder
from dialoggraph.nn.generation.dialog_encoders import DialogEncoder, HierarchicalEncoder, ReCapEncoder
from dialoggraph.nn.generation.projections import Projection, WordEmbedding
from dialoggraph.nn.generation.search import BEAM_WIDTH, Decoding, Search
from dialoggraph.nn.image_scale import ImageScale
from dialoggraph.nn.text.sentence_cache import sentence_vectors
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.training.objective import Objective, TrainingData
from dialoggraph.training.objectives.retrieval_losses import RegressionObjective, RegressionRecipe

ROUNDS_AT_ONCE = 1408


class DialogStates(NamedTuple):
    """The states ``[..., H]`` that a guess and the next question come from. They differ only if trained apart."""

    guessing: Tensor
    asking: Tensor


class QuestionerSettings(LSTMSettings, frozen=True):
    task: Literal["guess"] = "guess"
    reasoner: Literal["hierarchical", "recap"] = "hierarchical"
    pretrained: str | None = None
    reads: Literal["both", "caption", "dialog"] = "both"
    asks: Literal["jointly", "apart", "never"] = "jointly"

    def unused(self) -> dict[str, str]:
        return {} if self.reasoner == "recap" else dict.fromkeys(("reads", "pretrained"), "it applies to ReCap")


_SMALL = SMALL_BOT | {"guess_weight": 20_000}
_SMALL_RECAP = {"hidden_size": 128, "epochs": 19, "batch_size": 32, "learning_rate": 1e-3, "word_rate": 60}


@register("questioner")
class Questioner(Guesser):
    """A `DialogEncoder`, with a regression of the image's vector and a question decoder on its state."""

    Settings: ClassVar[Any] = QuestionerSettings
    Recipe: ClassVar[Any] = RegressionRecipe
    presets: ClassVar[dict[str, Preset]] = {
        "recap": Preset(
            BOT | {"reasoner": "recap", "layers": 1, "epochs": 41, "guess_every": 5},
            _SMALL | _SMALL_RECAP | {"guess_every": 2},
        ),
        "qbot": Preset(BOT, _SMALL),
    }

    def __init__(
        self,
        settings: QuestionerSettings,
        tokenizer: Tokenizer,
        image_input: ImageInput | None = None,
        sentence_encoder: SentenceEncoder | None = None,
    ) -> None:
        super().__init__(settings, tokenizer, image_input)
        self.generates = None if settings.asks == "never" else "question"
        s, size, width = settings, settings.hidden_size, self.image_input.width
        self.sentence_encoder = encoder = sentence_encoder or pretrained_for(s)
        parts = WordEmbedding(len(tokenizer), s.word_size, s.word_dropout), s.word_size, size, s.layers
        listener: DialogEncoder
        if s.reasoner == "recap":
            listener = ReCapEncoder(*parts, s.reads, encoder.size if encoder else None)
            head = [Projection(size, 4 * size), nn.ReLU(), Projection(4 * size, width)]
        else:
            listener, head = HierarchicalEncoder(*parts), [Projection(size, width)]
        self.listener, self.asking_listener = listener, deepcopy(listener) if s.asks == "apart" else None
        self.regression, self.scale = nn.Sequential(nn.Dropout(s.dropout), *head), ImageScale(width)
        self.decoder = None if s.asks == "never" else Decoder(len(tokenizer), s.word_size, size, s.layers, s.dropout)

    def objective(self, data: TrainingData, recipe: RegressionRecipe) -> Objective:
        return RegressionObjective(self, data, recipe)

    @property
    def reads(self) -> set[str]:
        return set() if self.settings.reads == "caption" else {"history"}

    def word_embeddings(self) -> list[nn.Embedding]:
        return encoder_embeddings(self)

    @property
    def encoders(self) -> list[DialogEncoder]:
        """The one to guess by comes first, and the one to ask by last."""
        return [self.listener] if self.asking_listener is None else [self.listener, self.asking_listener]

    def forward(self, turns: Turns) -> DialogStates:
        """``[G, T + 1, H]``: after the caption and after each round."""
        states = [listener(turns) for listener in self.encoders]
        return DialogStates(states[0], states[-1])

    def regress(self, guessing: Tensor) -> Tensor:
        return self.scale.restore(self.regression(guessing))

    @property
    def question_decoder(self) -> Decoder:
        if self.decoder is None:
            raise InputError("this model only guesses: it was trained with `asks: never`")
        return self.decoder

    def question_log_p(self, encoded: DialogStates, turns: Turns, speaking: Tensor | None = None) -> Tensor:
        """``[G, T]``: of each round's question, given the rounds before it."""
        return self.question_decoder.of_rounds(encoded.asking[:, :-1], turns.question, speaking)

    def tokenize(self, corpus: Corpus, dialogs: np.ndarray, hardware: Hardware | None = None) -> TokenizedCorpus:
        tokenized = TokenizedCorpus(corpus, self.tokenizer)
        if self.sentence_encoder is not None:
            captions = Passages(corpus).caption(dialogs)
            tokenized.sentence_vectors = sentence_vectors(self.sentence_encoder, tokenized.corpus, captions, hardware)
        return tokenized

    def fit_scales(self, images: Tensor, tokenized: TokenizedCorpus) -> None:
        self.scale.fit(images)

    def guesses(self, tokenized: TokenizedCorpus, dialogs: np.ndarray) -> Tensor:
        guesses = []
        for run in in_runs(dialogs, tokenized.corpus.answered[dialogs] + 1, ROUNDS_AT_ONCE):
            turns = moved(Turns.of(tokenized, run), self.device)
            guesses.append(self.regress(self.listener(turns)[F.pad(turns.answered, (1, 0), value=True)]))
        return torch.cat(guesses)

    def ask(
        self, dialog: Dialog, strategy: Decoding = "greedy", beam_width: int = BEAM_WIDTH, block_repeats: bool = False
    ) -> str:
        """Write the question to follow the dialog.

        Args:
            dialog: The caption and the rounds so far.
            strategy: "greedy", "beam" or "sample".
            beam_width: The texts that a beam search keeps.
            block_repeats: Whether to avoid the questions that the dialog has already.
        """
        search, only = Search.named(strategy, beam_width), np.zeros(1, int)
        with self.evaluating():
            turns = moved(Turns.of(self.tokenize(corpus_of_openings([dialog]), only), only), self.device)
            asked = turns.question[0, : len(dialog.history)].unique(dim=0) if dialog.history and block_repeats else None
            context = self(turns).asking[:, len(dialog.history)]
            found = search(self.question_decoder, context, None if asked is None else asked.unsqueeze(0))
        return self.tokenizer.decode(found.tokens[0, 0].tolist())
