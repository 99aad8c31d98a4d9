"""Q-Bot-RL (Das et al. 2017): REINFORCE on both bots, with a curriculum from human rounds to their own."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from dialoggraph.data.collate import Collator
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.features import Features
from dialoggraph.data.text.tokenizer import PAD
from dialoggraph.data.turns import Turns, widened
from dialoggraph.game.bot_states import ROUNDS, AnswererState, QuestionerState, translation
from dialoggraph.hardware import Hardware
from dialoggraph.models.bots.answerer import Answerer
from dialoggraph.models.bots.questioner import Questioner
from dialoggraph.models.folder import ANSWERER
from dialoggraph.nn.generation.search import Search
from dialoggraph.training.objective import fingerprint
from dialoggraph.training.objectives.retrieval_losses import GuesserObjective, squared_error
from dialoggraph.training.recipes import TrainingSettings
from dialoggraph.training.sampler import Share


class GameBatch(NamedTuple):
    """The same human dialogs in each bot's tokens, their ``images`` ``[G, C]``, and the step's number of dialogs."""

    questioner: Turns
    answerer: Turns
    images: Tensor
    dialogs: int


class Rollout(NamedTuple):
    """Finished games in each bot's tokens. ``human`` and ``reward`` are ``[G, T]``."""

    questioner: Turns
    answerer: Turns
    human: Tensor
    reward: Tensor


@dataclass(frozen=True, eq=False)
class _GameBatches:
    collators: tuple[Collator, Collator]
    images: Tensor
    targets: Tensor

    def __call__(self, share: Share) -> GameBatch:
        first, second = (Turns.of(collator, share.dialogs, ROUNDS) for collator in self.collators)
        return GameBatch(first, second, self.images[self.targets[share.dialogs]], len(share.whole))


class GameObjective(GuesserObjective):
    """A game starts with human rounds, one fewer each epoch, and the bots sample the rest.

    - ``question_loss``, ``answer_loss``: the human rounds' cross-entropy, for each round of a game.
    - ``policy_loss``: minus the sampled rounds' log-probability, times their advantage. A round's reward is the drop
      in the guess's squared distance to the image.
    - ``guess_loss``: as in supervised training, on the games as played.
    """

    guesser: Questioner

    def __init__(
        self,
        questioner: Questioner,
        answerer: Answerer,
        corpus: Corpus,
        features: Features | None,
        settings: TrainingSettings,
        hardware: Hardware | None = None,
    ) -> None:
        answerer.checked_features(features, corpus.source)
        super().__init__(questioner, corpus, features, hardware, fresh=False)
        self.answerer, self._settings = answerer, settings
        self.fingerprint = fingerprint(corpus, questioner.image_input, " ".join(answerer.tokenizer.words).encode())
        collators = self._collator, Collator(corpus, answerer.tokenizer)
        self.make_batch = _GameBatches(collators, self._images, torch.from_numpy(self._targets))
        self._q_to_a = translation(questioner.tokenizer, answerer.tokenizer, torch.device("cpu"))
        self._a_to_q = translation(answerer.tokenizer, questioner.tokenizer, torch.device("cpu"))

    @property
    def loss_weights(self) -> dict[str, float]:
        guess, policy = self._settings.guess_weight, self._settings.policy_weight
        return {"guess_loss": guess, "question_loss": 0.2, "answer_loss": 0.2, "policy_loss": policy}

    def forward(self, batch: GameBatch, epoch: int) -> dict[str, Tensor]:
        games = self.roll_out(batch, max(self._settings.human_rounds - epoch, 0))
        encoded, contexts = self.guesser(games.questioner), self.answerer(games.answerer, batch.images)
        # Sampled texts are scored as they were drawn, which is without the unknown word.
        question_log_p = self.guesser.question_log_p(encoded, games.questioner, speaking=~games.human)
        answer_log_p = self.answerer.log_p(contexts, games.answerer, speaking=~games.human)
        rounds = batch.dialogs * ROUNDS
        return {
            "guess_loss": squared_error(self.guesser, encoded, games.questioner, batch.images) / batch.dialogs,
            "question_loss": -(question_log_p * games.human).sum() / rounds,
            "answer_loss": -(answer_log_p * games.human).sum() / rounds,
            "policy_loss": -((question_log_p + answer_log_p) * advantages(games.reward, ~games.human)).sum() / rounds,
        }

    def roll_out(self, batch: GameBatch, human_rounds: int) -> Rollout:
        device = batch.images.device
        human = batch.questioner.answered & (torch.arange(ROUNDS, device=device) < human_rounds)
        q_to_a, a_to_q, sample = self._q_to_a.to(device), self._a_to_q.to(device), Search(sample=True)
        hardware = Hardware(self.guesser.device, bf16=torch.is_autocast_enabled(device.type))
        with self.guesser.evaluating(hardware), self.answerer.evaluating(hardware):
            asker = QuestionerState(self.guesser, batch.questioner)
            seen = self.answerer.image_gates(batch.images).unsqueeze(1)
            replier = AnswererState(self.answerer, batch.answerer.caption, seen)
            ours, theirs = (t._replace(question=t.question[:, :0], answer=t.answer[:, :0]) for t in batch[:2])
            guesses = [asker.guess()]
            for t, given in enumerate(human.unbind(1)):
                question = answer = torch.full_like(batch.questioner.caption[:, :1], PAD)
                if not given.all():
                    question = sample(self.guesser.question_decoder, asker.context).tokens[:, 0]
                heard = _either(given, batch.answerer.question[:, t], q_to_a[question])
                context = replier.add_question(heard)
                if not given.all():
                    answer = sample(self.answerer.decoder, context).tokens[:, 0]
                theirs = theirs.extended(heard, _either(given, batch.answerer.answer[:, t], answer))
                ours = ours.extended(
                    _either(given, batch.questioner.question[:, t], question),
                    _either(given, batch.questioner.answer[:, t], a_to_q[answer]),
                )
                asker.add_round(ours.question[:, t], ours.answer[:, t])
                replier.add_round(theirs.question[:, t], theirs.answer[:, t])
                guesses.append(asker.guess())
        torch.clear_autocast_cache()  # weights that were cast without gradients must not serve the next pass
        distance = (F.normalize(torch.stack(guesses, dim=1), dim=2) - batch.images.unsqueeze(1)).square().sum(dim=2)
        return Rollout(ours, theirs, human, -distance.diff(dim=1))

    def save(self, folder: Path) -> None:
        self.answerer.save(folder / ANSWERER)
        super().save(folder)


def advantages(reward: Tensor, sampled: Tensor) -> Tensor:
    """``[G, T]``: each sampled round's reward less the other games' mean in that round, at a spread of about 1."""
    others = sampled.sum(dim=0) - 1
    baseline = ((reward * sampled).sum(dim=0) - reward) / others.clamp_min(1)
    advantage = (reward - baseline) * sampled
    return advantage / (advantage.square().sum() / sampled.sum().clamp_min(1)).sqrt().clamp_min(1e-8)


def _either(given: Tensor, human: Tensor, sampled: Tensor) -> Tensor:
    return torch.where(given.unsqueeze(1), widened(human, sampled.size(1)), widened(sampled, human.size(1)))
