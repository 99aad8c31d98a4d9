"""Q-Bot-RL (Das et al. 2017): REINFORCE on both bots, with a curriculum from human rounds to their own."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from msgspec import Meta
from torch import Tensor

from dialoggraph.data.text.tokenized import TokenizedCorpus
from dialoggraph.data.text.tokenizer import PAD
from dialoggraph.data.turns import Turns, widened
from dialoggraph.game.bot_states import ROUNDS, AnswererState, QuestionerState, translation
from dialoggraph.hardware import Hardware, derived_seed
from dialoggraph.models.bots.answerer import Answerer
from dialoggraph.models.bots.questioner import Questioner
from dialoggraph.models.folder import ANSWERER
from dialoggraph.nn.generation.search import Search
from dialoggraph.training.objective import TrainingData, fingerprint
from dialoggraph.training.objectives.retrieval_losses import GuesserObjective, squared_error
from dialoggraph.training.recipes import Weight, WordRecipe
from dialoggraph.training.sampler import Share

# Sets the games' random numbers apart from those of dropout, whose key in this place is a process's rank.
_SAMPLING = -1


class GameRecipe(WordRecipe, frozen=True):
    guess_weight: Weight = 1000.0
    human_rounds: Annotated[int, Meta(ge=0)] = 9
    policy_weight: Weight = 1.0


class GameBatch(NamedTuple):
    """All G games of a step, since each game's advantage depends on the others.

    Attributes:
        questioner: The human dialogs in the questioner's tokens.
        answerer: The same dialogs in the answerer's tokens.
        images: Their unit vectors, ``[G, C]``.
        own: The rows of the games that this share of the step learns from.
        seed: The seed of the step's sampling, which is the same in every share.
    """

    questioner: Turns
    answerer: Turns
    images: Tensor
    own: Tensor
    seed: int


class Rollout(NamedTuple):
    """G finished games of T rounds.

    Attributes:
        questioner: The games in the questioner's tokens.
        answerer: The same games in the answerer's tokens.
        human: Whether a round was taken from the human dialog, ``[G, T]``.
        reward: The drop in the guess's squared distance to the image, ``[G, T]``.
    """

    questioner: Turns
    answerer: Turns
    human: Tensor
    reward: Tensor


@dataclass(frozen=True, eq=False)
class _GameBatches:
    tokenized: tuple[TokenizedCorpus, TokenizedCorpus]
    images: Tensor
    targets: Tensor

    def __call__(self, share: Share) -> GameBatch:
        questioner, answerer = (Turns.of(texts, share.whole, ROUNDS) for texts in self.tokenized)
        own = torch.from_numpy(np.flatnonzero(np.isin(share.whole, share.examples)))
        images = self.images[self.targets[share.whole]]
        return GameBatch(questioner, answerer, images, own, derived_seed(share.seed, share.step, _SAMPLING))


class GameObjective(GuesserObjective):
    """A game starts with human rounds, one fewer each epoch, and the bots sample the rest.

    - ``question_loss``, ``answer_loss``: the human rounds' cross-entropy, for each round of a game.
    - ``policy_loss``: minus the sampled rounds' log-probability, times their advantage. A round's reward is the drop
      in the guess's squared distance to the image.
    - ``guess_loss``: as in supervised training, on the games as played.

    Every share of a step plays all of the step's games without gradients, and learns from its own.
    """

    guesser: Questioner

    def __init__(self, questioner: Questioner, answerer: Answerer, data: TrainingData, recipe: GameRecipe) -> None:
        answerer.checked_features(data.images, data.corpus.source)
        super().__init__(questioner, data, recipe)
        self.answerer = answerer
        self.cost = None  # every game has the same number of rounds
        self.rate_factors |= answerer.rate_factors(recipe)
        self.loss_weights = {
            "guess_loss": recipe.guess_weight,
            "question_loss": 0.2,
            "answer_loss": 0.2,
            "policy_loss": recipe.policy_weight,
        }
        self.fingerprint = fingerprint(data.corpus, questioner, " ".join(answerer.tokenizer.words).encode())
        self._human_rounds = recipe.human_rounds
        self._last_rollout: dict[int, Rollout] = {}
        tokenized = self._tokenized, TokenizedCorpus(data.corpus, answerer.tokenizer)
        self.make_batch = _GameBatches(tokenized, self._images, torch.from_numpy(self._targets))
        self._q_to_a = translation(questioner.tokenizer, answerer.tokenizer, torch.device("cpu"))
        self._a_to_q = translation(answerer.tokenizer, questioner.tokenizer, torch.device("cpu"))

    def forward(self, batch: GameBatch, epoch: int) -> dict[str, Tensor]:
        games = self._games_of_step(batch, max(self._human_rounds - epoch, 0))
        advantage = advantages(games.reward, ~games.human)[batch.own]
        human = games.human[batch.own]
        images = batch.images[batch.own]
        q_turns, a_turns = (_rows(turns, batch.own) for turns in (games.questioner, games.answerer))

        encoded = self.guesser(q_turns)
        contexts = self.answerer(a_turns, images)
        # Sampled texts are scored as they were drawn, which is without the unknown word.
        question_log_p = self.guesser.question_log_p(encoded, q_turns, ~human)
        answer_log_p = self.answerer.log_p(contexts, a_turns, ~human)
        rounds = games.human.numel()
        return {
            "guess_loss": squared_error(self.guesser, encoded, q_turns, images) / len(batch.images),
            "question_loss": -(question_log_p * human).sum() / rounds,
            "answer_loss": -(answer_log_p * human).sum() / rounds,
            "policy_loss": -((question_log_p + answer_log_p) * advantage).sum() / rounds,
        }

    def _games_of_step(self, batch: GameBatch, human_rounds: int) -> Rollout:
        """The passes of one step in one process share a rollout."""
        if len(batch.own) == len(batch.images) or batch.seed not in self._last_rollout:
            self._last_rollout = {batch.seed: self.roll_out(batch, human_rounds)}
        return self._last_rollout[batch.seed]

    def roll_out(self, batch: GameBatch, human_rounds: int) -> Rollout:
        """Play all games of the batch, taking up to ``human_rounds`` first rounds from the human dialogs."""
        device = batch.images.device
        human = batch.questioner.answered & (torch.arange(ROUNDS, device=device) < human_rounds)
        q_to_a, a_to_q = self._q_to_a.to(device), self._a_to_q.to(device)
        sample = Search(sample=True, generator=torch.Generator(device).manual_seed(batch.seed))
        hardware = Hardware(self.guesser.device, bf16=torch.is_autocast_enabled(device.type))
        with self.guesser.evaluating(hardware), self.answerer.evaluating(hardware):
            q_state = QuestionerState(self.guesser, batch.questioner)
            image_gates = self.answerer.image_gates(batch.images).unsqueeze(1)
            a_state = AnswererState(self.answerer, batch.answerer.caption, image_gates)
            q_turns, a_turns = (t._replace(question=t.question[:, :0], answer=t.answer[:, :0]) for t in batch[:2])
            guesses = [q_state.guess()]
            for t, given in enumerate(human.unbind(1)):
                question = answer = torch.full_like(batch.questioner.caption[:, :1], PAD)
                if not given.all():
                    question = sample(self.guesser.question_decoder, q_state.context).tokens[:, 0]
                translated = _either(given, batch.answerer.question[:, t], q_to_a[question])
                context = a_state.add_question(translated)
                if not given.all():
                    answer = sample(self.answerer.decoder, context).tokens[:, 0]
                a_turns = a_turns.extended(translated, _either(given, batch.answerer.answer[:, t], answer))
                q_turns = q_turns.extended(
                    _either(given, batch.questioner.question[:, t], question),
                    _either(given, batch.questioner.answer[:, t], a_to_q[answer]),
                )
                q_state.add_round(q_turns.question[:, t], q_turns.answer[:, t])
                a_state.add_round(a_turns.question[:, t], a_turns.answer[:, t])
                guesses.append(q_state.guess())
        torch.clear_autocast_cache()  # weights that were cast without gradients must not serve the next pass
        distance = (F.normalize(torch.stack(guesses, dim=1), dim=2) - batch.images.unsqueeze(1)).square().sum(dim=2)
        return Rollout(q_turns, a_turns, human, -distance.diff(dim=1))

    def save(self, folder: Path) -> None:
        self.answerer.write(folder / ANSWERER)
        super().save(folder)


def advantages(reward: Tensor, sampled: Tensor) -> Tensor:
    """Return each sampled round's reward less the other games' mean in that round, at a spread of about 1.

    Args:
        reward: The rewards of all games of a step, ``[G, T]``. The result has the same shape.
        sampled: Whether a round was sampled, ``[G, T]``. The other rounds get 0.
    """
    others = sampled.sum(dim=0) - 1
    baseline = ((reward * sampled).sum(dim=0) - reward) / others.clamp_min(1)
    advantage = (reward - baseline) * sampled
    return advantage / (advantage.square().sum() / sampled.sum().clamp_min(1)).sqrt().clamp_min(1e-8)


def _rows(turns: Turns, rows: Tensor) -> Turns:
    return Turns._make(None if part is None else part[rows] for part in turns)


def _either(given: Tensor, human: Tensor, sampled: Tensor) -> Tensor:
    return torch.where(given.unsqueeze(1), widened(human, sampled.size(1)), widened(sampled, human.size(1)))
