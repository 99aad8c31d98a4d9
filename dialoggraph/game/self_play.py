"""Games from captions alone, many at once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from dialoggraph.data.collate import moved
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.images.pool import Pool
from dialoggraph.data.io.records import corpus_of_openings
from dialoggraph.data.text.tokenized import TokenizedCorpus
from dialoggraph.data.turns import Turns
from dialoggraph.errors import InputError
from dialoggraph.evaluation.games import Games
from dialoggraph.game.bot_states import ROUNDS, AnswererState, QuestionerState, translation
from dialoggraph.game.information_gain import TOP_IMAGES, TOP_QUESTIONS, Belief, first_best
from dialoggraph.hardware import Hardware
from dialoggraph.models.bots.answerer import Answerer
from dialoggraph.models.bots.questioner import Questioner
from dialoggraph.nn.generation.search import Search
from dialoggraph.nn.retrieval import cosines_to_pool, ranks_among, ranks_in_pool

ROWS_AT_ONCE = 4096
MAX_AQM_POOL = 100_000
History = list[tuple[str, str]]


class _Played(NamedTuple):
    """Each game's QA pairs, and its target's ``ranks`` ``[G, T + 1]``."""

    histories: list[History]
    ranks: np.ndarray


@dataclass(frozen=True, eq=False)
class SelfPlay:
    """Two bots that play GuessWhich.

    Args:
        questioner: The bot that asks and guesses.
        answerer: The bot that sees the image.
        pool: The images to guess among.
        asking: How questions are decoded.
        answering: How answers are decoded.
        approximate: A model of the answerer. With it the questioner plays by AQM+, and ranks by its posterior.
        block_repeats: Whether a question that was asked once is ruled out.
        rounds: The length of a game.
    """

    questioner: Questioner
    answerer: Answerer
    pool: Pool
    asking: Search = field(default_factory=Search)
    answering: Search = field(default_factory=Search)
    approximate: Answerer | None = None
    block_repeats: bool = False
    rounds: int = ROUNDS

    def __call__(self, openings: Corpus, hardware: Hardware | None = None) -> Games:
        """Play a game from each dialog's caption. Nothing else of a dialog is read."""
        approximate = self.approximate or self.answerer
        for model in (self.questioner, self.answerer, approximate):
            model.checked_features(self.pool.features, openings.source)
        if self.approximate is not None and len(self.pool) > MAX_AQM_POOL:
            raise InputError(
                f"AQM+ follows every image, and takes a pool of up to {MAX_AQM_POOL:,}, not {len(self.pool):,}"
            )
        histories: dict[int, History] = {}
        ranks = np.empty((len(openings), self.rounds + 1), np.int64)
        with (
            self.questioner.evaluating(hardware) as hardware,
            self.answerer.evaluating(hardware),
            approximate.evaluating(hardware),
        ):
            for batch, played in self._batches(openings, hardware):
                ranks[batch] = played.ranks
                histories |= zip(batch.tolist(), played.histories, strict=True)
        captions = (openings.texts[text] for text in openings.caption)
        dialogs = (Dialog(caption, histories[game], openings.image_id(game)) for game, caption in enumerate(captions))
        return Games(corpus_of_openings(dialogs, "the games"), self.pool, ranks)

    def _batches(self, openings: Corpus, hardware: Hardware) -> Iterator[tuple[np.ndarray, _Played]]:
        order = openings.by_image
        targets = self.pool.rows_of(openings)
        device = hardware.device
        answerers = self.answerer, self.approximate or self.answerer
        tokenized = [
            self.questioner.tokenize(openings, order, hardware),
            *(TokenizedCorpus(openings, model.tokenizer) for model in answerers),
        ]
        rows = max(self.asking.width, self.answering.width)
        pool_gates = None
        if self.approximate is not None:
            rows = max(len(self.pool), TOP_IMAGES * TOP_QUESTIONS)
            pool_gates = self.approximate.image_gates(self.pool.vectors.to(device))
        decoders = self.questioner.question_decoder, *(model.decoder for model in answerers)
        at_once = ROWS_AT_ONCE if device.type == "cpu" else min(decoder.rows_at_once for decoder in decoders)
        size = max(1, at_once // rows)
        with tqdm(desc="playing", total=len(order), unit="game", leave=False, disable=None, delay=1) as bar:
            for batch in np.split(order, range(size, len(order), size)):
                turns = [moved(Turns.of(texts, batch, rounds=0), device) for texts in tokenized]
                yield batch, self._play(turns, targets[batch], pool_gates)
                bar.update(len(batch))

    def _play(self, turns: list[Turns], targets: np.ndarray, pool_gates: Tensor | None) -> _Played:
        """``turns`` holds the captions for the questioner, the answerer and the approximate answerer."""
        questioner, answerer = self.questioner, self.answerer
        device = questioner.device
        played = turns[0]
        q_state = QuestionerState(questioner, played)
        image_gates = answerer.image_gates(self.pool.take(targets).to(device)).unsqueeze(1)
        a_state = AnswererState(answerer, turns[1].caption, image_gates)
        q_words, a_words = questioner.tokenizer, answerer.tokenizer
        q_to_a, a_to_q = translation(q_words, a_words, device), translation(a_words, q_words, device)
        belief = None
        if self.approximate is not None and pool_gates is not None:
            belief = Belief(self.approximate, turns[2].caption, pool_gates, cosines_to_pool(q_state.guess(), self.pool))
            q_to_b, a_to_b = (translation(words, self.approximate.tokenizer, device) for words in (q_words, a_words))

        def estimate() -> Tensor:
            return q_state.guess() if belief is None else belief.log_posterior

        estimates = [estimate()]
        for _ in range(self.rounds):
            avoid = played.question if self.block_repeats else None
            found = self.asking(questioner.question_decoder, q_state.context, avoid)
            question = found.tokens[:, 0]
            if belief is not None:
                gains = belief.gains(q_to_b[found.tokens]).masked_fill(found.log_p == -torch.inf, -1)
                question = found.tokens[torch.arange(len(gains), device=device), first_best(gains)]
            answer = self.answering(answerer.decoder, a_state.add_question(q_to_a[question])).tokens[:, 0]
            q_state.add_round(question, a_to_q[answer])
            a_state.add_round(q_to_a[question], answer)
            if belief is not None:
                belief.update(q_to_b[question], a_to_b[answer])
            played = played.extended(question, answer)
            estimates.append(estimate())

        rank = ranks_in_pool if belief is None else ranks_among
        ranks = rank(torch.cat(estimates), np.tile(targets, len(estimates)), self.pool)
        histories = [
            list(zip(map(q_words.decode, questions), map(a_words.decode, answers), strict=True))
            for questions, answers in zip(played.question.tolist(), played.answer.tolist(), strict=True)
        ]
        return _Played(histories, ranks.reshape(len(estimates), -1).T)
