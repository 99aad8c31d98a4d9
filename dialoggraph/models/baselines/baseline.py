"""What the rival systems share: the encoders of text and image, the scorer and the schedule."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch

from dialoggraph.data.collate import Collator, RoundBatch, moved
from dialoggraph.data.text.tokenizer import PAD, Tokenizer
from dialoggraph.models.outputs import Output, Scored
from dialoggraph.models.ranking_model import RankingModel, scored
from dialoggraph.models.registry import Preset
from dialoggraph.models.settings import SMALL_RANKER, ImageInput, LSTMSettings
from dialoggraph.models.text_banks import CandidateBank
from dialoggraph.nn.fusion import ImageEncoder, Regions
from dialoggraph.nn.kernels.chosen_rows import chosen_dots
from dialoggraph.nn.kernels.dropout import Dropout
from dialoggraph.nn.text.text_encoder import EncodedTexts, TextEncoder

SCHEDULE = Preset({}, SMALL_RANKER)


class Rounds(NamedTuple):
    """B rounds of a ``batch``, with its ``texts`` and its images' ``regions`` encoded."""

    batch: RoundBatch
    texts: EncodedTexts
    regions: Regions

    @property
    def question(self) -> Tensor:
        """``[B, H]``. In the question task this is the caption."""
        return self.texts.vectors.index_select(0, self.batch.query_row)

    @property
    def question_tokens(self) -> Tensor:
        """``[B, L]``, padded to the longest question."""
        return self.batch.texts.tokens[self.batch.query_row, : self.batch.longest_query]

    def question_words(self) -> tuple[Tensor, Tensor]:
        """The states ``[B, L, H]`` after each word of the question, and the mask ``[B, L]`` of real words."""
        path = self.batch.texts.path[self.batch.query_row, : self.batch.longest_query]
        return rows_of(self.texts.states, path), self.question_tokens != PAD

    def earlier_nodes(self) -> tuple[Tensor, Tensor]:
        """The nodes ``[B, n]`` before each query, from the latest back to the caption, and the mask of real ones."""
        ptr = self.batch.graphs.ptr
        nodes = ptr[1:, None] - 2 - torch.arange(self.batch.most_nodes - 1, device=ptr.device)
        return nodes.maximum(ptr[:-1, None]), nodes >= ptr[:-1, None]

    def history(self) -> tuple[Tensor, Tensor]:
        """The vectors ``[B, n, H]`` of the `earlier_nodes`, and their mask."""
        nodes, mask = self.earlier_nodes()
        return rows_of(self.texts.vectors, self.batch.text_row[nodes]), mask


def rows_of(table: Tensor, rows: Tensor) -> Tensor:
    """``table[rows]``, with a backward pass that is repeatable."""
    return table.index_select(0, rows.flatten()).unflatten(0, rows.shape)


class Baseline(RankingModel):
    """A model that turns each round into one state, against which the candidates are scored.

    A subclass defines `build` and `state`. Without features every image has no regions. The arguments are those of
    `BaseModel`.
    """

    Settings: ClassVar[Any] = LSTMSettings
    tasks: ClassVar[tuple[str, ...]] = ("answer",)
    reads_history = True

    def __init__(self, settings: LSTMSettings, tokenizer: Tokenizer, image_input: ImageInput | None = None) -> None:
        super().__init__(settings, tokenizer, image_input)
        sizes = settings.word_size, settings.hidden_size, settings.layers
        self.text_encoder = TextEncoder(len(tokenizer), *sizes, settings.dropout, settings.word_dropout)
        self.image_encoder = None if image_input is None else ImageEncoder(image_input.width, settings.hidden_size)
        self.dropout = Dropout(settings.dropout)
        self.build(settings.hidden_size)

    def build(self, size: int) -> None:
        """Add the model's own modules, for states of that ``size``."""
        raise NotImplementedError

    def state(self, rounds: Rounds) -> Tensor:
        """Return each round's state ``[B, H]``."""
        raise NotImplementedError

    def candidate_vectors(self, texts: EncodedTexts) -> Tensor:
        """Return each text's vector ``[T, H]`` as a candidate."""
        return texts.vectors

    def match(self, state: Tensor, vectors: Tensor, rows: Tensor) -> Tensor:
        """Return the scores ``[B, K]`` of the ``rows`` ``[B, K]`` of the candidates' ``vectors``."""
        return chosen_dots(state.to(vectors.dtype), vectors, rows)

    def joined(self, *parts: Tensor) -> Tensor:
        """Return the parts side by side, with dropout."""
        return self.dropout(torch.cat(parts, dim=1))

    @property
    def reads(self) -> set[str]:
        return super().reads - (set() if self.reads_history else {"history"})

    def forward(self, batch: RoundBatch) -> Tensor:
        rounds = self._encode(batch)
        return self.match(self.state(rounds), self.candidate_vectors(rounds.texts), batch.candidate_row.clamp_min(0))

    def batch_scorer(self, collator: Collator, batches: list[np.ndarray]) -> Callable[[Batch], Scored]:
        bank = CandidateBank(
            collator,
            self.task,
            batches,
            lambda table: self.candidate_vectors(self.text_encoder(moved(table, self.device))),
        )

        def score(graphs: Batch) -> Scored:
            candidates, real = bank.take(graphs)
            state = self.state(self._encode(collator(graphs).to(self.device)))
            scores = self.match(state, candidates.vectors, candidates.row.clamp_min(0))
            return scored(graphs, real, Output(scores, None))

        return score

    def _encode(self, batch: RoundBatch) -> Rounds:
        texts = self.text_encoder(batch.texts)
        if self.image_encoder is not None:
            return Rounds(batch, texts, self.image_encoder(batch.images))
        nothing = texts.vectors.new_zeros(1, 1, texts.vectors.size(1))
        return Rounds(batch, texts, Regions(nothing, nothing[..., 0].bool()))
