"""ReCap and Q-Bot: they ask questions and regress the image's vector."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dialoggraph.data.collate import Collator, moved
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.io.records import corpus_of_openings
from dialoggraph.data.ragged import in_runs
from dialoggraph.data.text.passages import Passages
from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.data.turns import Turns
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.base import pretrained_for
from dialoggraph.models.guesser import Guesser, need_features
from dialoggraph.models.settings import ImageInput, ModelSettings
from dialoggraph.nn.generation.decoder import Decoder
from dialoggraph.nn.generation.dialog_encoders import DialogEncoder, HierarchicalEncoder, ReCapEncoder
from dialoggraph.nn.generation.projections import Projection, WordEmbedding
from dialoggraph.nn.generation.search import BEAM_WIDTH, Decoding, Search
from dialoggraph.nn.image_scale import ImageScale
from dialoggraph.nn.text.sentence_cache import sentence_vectors
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder

ROUNDS_AT_ONCE = 1408


class DialogStates(NamedTuple):
    """The states ``[..., H]`` that a guess and the next question come from. They differ only if trained apart."""

    guessing: Tensor
    asking: Tensor


class Questioner(Guesser):
    """A `DialogEncoder`, with a regression of the image's vector and a question decoder on its state."""

    def __init__(
        self,
        settings: ModelSettings,
        tokenizer: Tokenizer,
        image_input: ImageInput | None = None,
        sentence_encoder: SentenceEncoder | None = None,
    ) -> None:
        super().__init__()
        self.settings, self.tokenizer, self.image_input = settings, tokenizer, need_features(image_input)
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

    def collator(self, corpus: Corpus, dialogs: np.ndarray, hardware: Hardware | None = None) -> Collator:
        collator = Collator(corpus, self.tokenizer)
        if self.sentence_encoder is not None:
            captions = Passages(corpus).caption(dialogs)
            collator.sentence_vectors = sentence_vectors(self.sentence_encoder, corpus, captions, hardware)
        return collator

    def fit_scales(self, images: Tensor, collator: Collator) -> None:
        self.scale.fit(images)

    def guesses(self, collator: Collator, dialogs: np.ndarray) -> Tensor:
        guesses = []
        for run in in_runs(dialogs, collator.corpus.answered[dialogs] + 1, ROUNDS_AT_ONCE):
            turns = moved(Turns.of(collator, run), self.device)
            guesses.append(self.regress(self.listener(turns)[F.pad(turns.answered, (1, 0), value=True)]))
        return torch.cat(guesses)

    def ask(
        self, dialog: Dialog, strategy: Decoding = "greedy", beam_width: int = BEAM_WIDTH, block_repeats: bool = False
    ) -> str:
        """The question to follow the dialog."""
        search, only = Search.named(strategy, beam_width), np.zeros(1, int)
        with self.evaluating():
            turns = moved(Turns.of(self.collator(corpus_of_openings([dialog]), only), only), self.device)
            asked = turns.question[0, : len(dialog.history)].unique(dim=0) if dialog.history and block_repeats else None
            context = self(turns).asking[:, len(dialog.history)]
            found = search(self.question_decoder, context, None if asked is None else asked.unsqueeze(0))
        return self.tokenizer.decode(found.tokens[0, 0].tolist())
