"""The A-Bot of Das et al. 2017, which writes its answers word by word."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn
from tqdm import tqdm

from dialoggraph.data.collate import moved
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.images.features import Features
from dialoggraph.data.io.records import Round
from dialoggraph.data.ragged import Ragged, in_runs
from dialoggraph.data.rounds import Edges
from dialoggraph.data.text.tokenized import TokenizedCorpus
from dialoggraph.data.text.tokenizer import PAD, Tokenizer
from dialoggraph.data.turns import Turns
from dialoggraph.hardware import Hardware
from dialoggraph.models.base import BaseModel
from dialoggraph.models.bots.common import BOT, SMALL_BOT, encoder_embeddings
from dialoggraph.models.outputs import Prediction, Scored
from dialoggraph.models.ranker import Ranker, checked_question, one_round
from dialoggraph.models.registry import Preset, register
from dialoggraph.models.settings import ImageInput, LSTMSettings
from dialoggraph.nn.generation.cells import Cells, State
from dialoggraph.nn.generation.decoder import Decoder
from dialoggraph.nn.generation.dialog_encoders import TextLSTM
from dialoggraph.nn.generation.projections import Projection, WordEmbedding
from dialoggraph.nn.generation.search import BEAM_WIDTH, Decoding, Search
from dialoggraph.nn.image_scale import ImageScale
from dialoggraph.training.objective import Objective, TrainingData
from dialoggraph.training.objectives.generation import GenerationObjective
from dialoggraph.training.recipes import WordRecipe
from dialoggraph.vision.source import ImageSource

CANDIDATES_AT_ONCE = 20_000


@register("answerer")
class Answerer(BaseModel, Ranker):
    """A dialog LSTM steps once for each round, on the last fact, the question and the image; a decoder goes on.

    The first fact is the caption, and each later one a QA pair. The three inputs reach the dialog LSTM as separate
    ``*_gates`` that add up, so that many questions can meet many images cheaply. For the question task there is no
    question to read, and the decoder writes it.
    """

    Settings: ClassVar[Any] = LSTMSettings
    presets: ClassVar[dict[str, Preset]] = {
        "abot": Preset(BOT, SMALL_BOT | {"learning_rate": 3e-3, "word_rate": 10, "dropout": 0.2})
    }

    def __init__(self, settings: LSTMSettings, tokenizer: Tokenizer, image_input: ImageInput | None = None) -> None:
        super().__init__(settings, tokenizer, image_input)
        self.generates = self.task
        s, size = settings, settings.hidden_size
        self.words = WordEmbedding(len(tokenizer), s.word_size, s.word_dropout)
        self.facts = TextLSTM(s.word_size, size, s.layers)
        self.fact = Projection(size, 4 * size, bias=False)
        if self.task == "answer":
            self.questions = TextLSTM(s.word_size, size, s.layers)
            self.question = Projection(size, 4 * size, bias=False)
        if image_input is not None:
            self.scale = ImageScale(image_input.width)
            self.image = nn.Sequential(
                nn.Dropout(s.dropout), nn.Linear(image_input.width, size), Projection(size, 4 * size, bias=False)
            )
        self.dialog = Cells(size, s.layers)
        self.decoder = Decoder(len(tokenizer), s.word_size, size, s.layers, s.dropout)

    def objective(self, data: TrainingData, recipe: WordRecipe) -> Objective:
        return GenerationObjective(self, data, recipe)

    def word_embeddings(self) -> list[nn.Embedding]:
        return encoder_embeddings(self)

    def fact_gates(self, tokens: Tensor) -> Tensor:
        return self.fact(self.facts(self.words, tokens))

    def question_gates(self, tokens: Tensor) -> Tensor:
        return self.question(self.questions(self.words, tokens))

    def image_gates(self, images: Tensor) -> Tensor:
        """``[N, 4H]`` from unit vectors ``[N, C]``, which a text-only model ignores."""
        if self.image_input is None:
            return self.fact.weight.new_zeros(len(images), 1)
        return self.image(self.scale.standardise(images))

    def blank(self, count: int) -> State:
        return self.dialog.start(self.fact.weight.new_zeros(count, self.dialog.size))

    def forward(self, turns: Turns, images: Tensor) -> Tensor:
        """``[G, T, H]``: the context of each round's answer, or of its question."""
        gates = torch.cat([self.fact_gates(turns.caption).unsqueeze(1), self.fact_gates(turns.pairs)[:, :-1]], dim=1)
        gates = gates + self.image_gates(images).unsqueeze(1)
        if self.task == "answer":
            gates = gates + self.question_gates(turns.question)
        state, contexts = self.blank(len(gates)), []
        for round_gates in gates.unbind(1):
            state = self.dialog(round_gates, state)
            contexts.append(self.dialog.output(state))
        return torch.stack(contexts, dim=1)

    def log_p(self, contexts: Tensor, turns: Turns, speaking: Tensor | None = None) -> Tensor:
        """``[G, T]``: of each round's answer, or question."""
        return self.decoder.of_rounds(contexts, turns.answer if self.task == "answer" else turns.question, speaking)

    def score_rounds(
        self,
        corpus: Corpus,
        rounds: np.ndarray,
        images: ImageSource | None = None,
        hardware: Hardware | None = None,
        edges: Edges = "query",
        cut: np.ndarray | None = None,
    ) -> Scored:
        """A candidate's score is its log-likelihood."""
        tokenized, features = self._read(corpus, images)
        options = corpus.candidates(self.task).options
        parts = []
        with self.evaluating(hardware):
            runs = in_runs(rounds, options.lengths[rounds] + 10, CANDIDATES_AT_ONCE)
            for run in tqdm(runs, "scoring", unit="batch", leave=False, disable=None, delay=1):
                candidates = options.take(run)
                tokens, which = tokenized.tokens(candidates.values).padded(PAD, 1), candidates.row_of_value
                texts, rows = (torch.from_numpy(array).to(self.device) for array in (tokens, which))
                log_p = self.decoder.log_likelihood(self._contexts(tokenized, features, run), texts, rows)
                parts.append(Ragged(log_p.cpu().numpy(), candidates.ptr))
        return Scored.alone(Ragged.join(parts))

    def answer(
        self,
        dialog: Dialog,
        question: str,
        candidates: Sequence[str] | None = None,
        image: Any = None,
        strategy: Decoding = "beam",
        beam_width: int = BEAM_WIDTH,
    ) -> Prediction:
        """As `Ranker.answer`. Without candidates, it ranks the answers that a search of this ``strategy`` finds."""
        if candidates is not None:
            return super().answer(dialog, question, candidates, image)
        search = Search.named(strategy, beam_width)
        self.check_task("answer")
        tokenized, features = self._read(*one_round(dialog, Round(checked_question(question)), image))
        with self.evaluating():
            tokens, log_p = search(self.decoder, self._contexts(tokenized, features, np.array([len(dialog.history)])))
        real = log_p[0].isfinite()
        texts = [self.tokenizer.decode(text) for text in tokens[0, real].tolist()]
        return Prediction(texts, softmax(log_p[0, real].cpu().numpy().astype(float)), None)

    def _contexts(self, tokenized: TokenizedCorpus, features: Features | None, rounds: np.ndarray) -> Tensor:
        corpus = tokenized.corpus
        dialogs, row = np.unique(corpus.dialog_of[rounds], return_inverse=True)
        turns = Turns.of(tokenized, dialogs, corpus.position[rounds].max() + 1)
        keys = [corpus.image_ids[dialog] for dialog in dialogs]
        images = torch.empty(len(keys), 0) if features is None else features.vectors(keys)
        return self(moved(turns, self.device), images.to(self.device))[row, corpus.position[rounds]]

    def _read(self, corpus: Corpus, images: ImageSource | None) -> tuple[TokenizedCorpus, Features | None]:
        if (features := self.checked_features(images, corpus.source)) is not None:
            features.check_covers(corpus)
        return TokenizedCorpus(corpus, self.tokenizer), features
