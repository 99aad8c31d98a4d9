"""From photos and questions to the tensors that the evidence head reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Batch, Data
from tqdm import tqdm

from dialoggraph.data.collate import Collator, RoundBatch
from dialoggraph.data.corpus import ABSENT
from dialoggraph.data.images.photos import Photos
from dialoggraph.data.text.normalise import normalise
from dialoggraph.data.text.tokenizer import PAD, UNKNOWN, Tokenizer
from dialoggraph.models.vlm.blip import Blip, Evidence, word_pieces
from dialoggraph.models.vlm.blip_cache import BlipCache
from dialoggraph.models.vqa.evidence_head import ANSWER_NODES, RoundEvidence
from dialoggraph.models.vqa.viewers import LiveViewer

# The VQA model writes these as digits, and the tokenizer as words.
_DIGITS = {normalise(str(number))[0]: str(number) for number in range(21)}


class SeenRounds(NamedTuple):
    """The ``evidence`` for some of a corpus's rounds, and each round's ``row`` in it, or ABSENT."""

    evidence: Evidence
    row: np.ndarray


class WordPieces:
    """Translates between a model's words and the VQA model's word pieces. A word stands for its first piece.

    Args:
        blip: The VQA model.
        tokenizer: The model's vocabulary.
    """

    def __init__(self, blip: Blip, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._splitter = blip.tokenizer
        self._vectors, self._biases = (part.cpu() for part in blip.layers.word_readout)

    def log_probs(self, evidence: Evidence, words: Sequence[str]) -> Tensor:
        """Return the ``[questions, words]`` log-probabilities that each answer starts with each word."""
        spellings = [*words, *(_DIGITS.get(word, word) for word in words)]
        firsts = torch.tensor([pieces[0] if pieces else PAD for pieces in word_pieces(self._splitter, spellings)])
        pieces, column = firsts.unique(return_inverse=True)
        state = evidence.state.float()
        # The likeliest piece's log-probability is known, which spares the sum over all pieces.
        best = evidence.pieces[:, 0]
        log_total = (state * self._vectors[best]).sum(dim=1) + self._biases[best] - evidence.log_probs[:, 0]
        log_probs = functional.linear(state, self._vectors[pieces], self._biases[pieces]) - log_total.unsqueeze(1)
        return log_probs[:, column].unflatten(1, (2, -1)).amax(dim=1)

    def word_vectors(self) -> Tensor:
        """Return ``[words, D]``: for each of the tokenizer's words the mean embedding of its pieces."""
        spelled = word_pieces(self._splitter, self.tokenizer.words)
        return torch.stack([self._vectors[list(pieces or [PAD])].mean(dim=0) for pieces in spelled])

    @cached_property
    def token_of_piece(self) -> Tensor:
        """``[pieces]``: the word that each piece is, or else the commonest word that it starts."""
        tokens = np.full(len(self._vectors), UNKNOWN)
        words = [*self.tokenizer.words, *_DIGITS]
        spelled = word_pieces(self._splitter, [*self.tokenizer.words, *_DIGITS.values()])
        # The last one written stays.
        pairs = sorted(zip(spelled[::-1], self.tokenizer.ids(words[::-1]), strict=True), key=lambda p: len(p[0]) == 1)
        for pieces, token in pairs:
            tokens[list(pieces[:1])] = token
        return torch.from_numpy(tokens)


@dataclass(eq=False)
class EvidenceCollator(Collator):
    """A `Collator` whose batches have a `RoundEvidence` as their ``images``, or None if no round has a photo.

    Args:
        photos: The dialogs' photos, or None for batches of text alone.
        viewer: What looks at them.
        pieces: The bridge to the VQA model's vocabulary.
        seen: What was seen beforehand. Without it, each batch's questions are put as they were asked.
    """

    photos: Photos | None = None
    viewer: BlipCache | LiveViewer | None = None
    pieces: WordPieces | None = None
    seen: SeenRounds | None = None

    def __call__(self, rounds: Sequence[Data] | Batch) -> RoundBatch:
        batch = self.texts_of(rounds)
        if self.photos is None:
            return batch
        evidence: Any = self.evidence(batch, self.seen or self.see(batch.graphs.round.numpy()))
        return batch._replace(images=evidence)

    def texts_of(self, rounds: Sequence[Data] | Batch) -> RoundBatch:
        """Return the batch without evidence."""
        return super().__call__(rounds)

    def see(self, rounds: np.ndarray, questions: Sequence[str] | None = None) -> SeenRounds:
        """Put the question of each of the corpus's ``rounds`` to its photo, reworded as ``questions`` if given."""
        assert self.viewer is not None and self.photos is not None
        corpus = self.corpus
        questions = questions or [corpus.texts[text] for text in corpus.question[rounds].tolist()]
        dialogs = corpus.dialog_of[rounds]
        runs = np.split(np.arange(len(rounds)), np.flatnonzero(np.diff(dialogs)) + 1)
        parts = [
            self.viewer.evidence(self.photos[corpus.image_ids[dialogs[run[0]]]], [questions[place] for place in run])
            for run in tqdm(runs, "looking", unit="photo", leave=False, disable=None, delay=1)
        ]
        row = np.full(len(corpus.question), ABSENT)
        row[rounds] = np.arange(len(rounds))
        return SeenRounds(Evidence.join(parts), row)

    def evidence(self, batch: RoundBatch, seen: SeenRounds) -> RoundEvidence | None:
        """Pick a batch's rounds from ``seen``, and look up their candidates' words."""
        assert self.pieces is not None and self._spelling is not None
        row = torch.from_numpy(seen.row[batch.graphs.round.numpy()])
        rounds = (row != ABSENT).nonzero().squeeze(1)
        if not len(rounds):
            return None
        evidence = Evidence(*(part[row[rounds]] for part in seen.evidence))
        texts = batch.candidate_row[rounds].clamp_min(0).unique()
        said = batch.texts.tokens[texts]
        said = said[:, : int((said != PAD).sum(dim=1).max())]
        tokens = torch.cat([said.new_tensor([PAD]), said.flatten()]).unique()
        text_words = said.new_zeros(len(batch.texts.tokens), said.size(1))
        text_words[texts] = torch.searchsorted(tokens, said.contiguous())
        return RoundEvidence(
            rounds=rounds,
            state=evidence.state.float(),
            answer_tokens=self.pieces.token_of_piece[evidence.pieces[:, :ANSWER_NODES]],
            answer_log_probs=evidence.log_probs[:, :ANSWER_NODES],
            tokens=tokens.masked_fill(tokens >= len(self.tokenizer), UNKNOWN),
            log_probs=self.pieces.log_probs(evidence, [self._spelling.get(token, "") for token in tokens.tolist()]),
            text_words=text_words,
        )
