"""The two sides of a batch of games. Each keeps a state of fixed size, so a round costs the same however late it is.

Texts pass between them as the speaker's tokens, and the other bot translates them into its own vocabulary.
"""

import torch
from torch import Tensor

from dialoggraph.data.text.tokenizer import Tokenizer
from dialoggraph.data.turns import Turns, joined
from dialoggraph.models.bots.answerer import Answerer
from dialoggraph.models.bots.questioner import Questioner
from dialoggraph.nn.generation.cells import State

ROUNDS = 10


def translation(source: Tokenizer, target: Tokenizer, device: torch.device) -> Tensor:
    """Return for each token of ``source`` the token of the same word in ``target``, ``[V]``, on ``device``."""
    return torch.from_numpy(source.translation(target)).to(device)


class QuestionerState:
    """The questioner's side of G games. It never sees an image.

    Args:
        model: The questioner.
        turns: The games, of which only the captions are read.
    """

    def __init__(self, model: Questioner, turns: Turns) -> None:
        self.model = model
        self._memories = [encoder.start(turns) for encoder in model.encoders]

    @property
    def context(self) -> Tensor:
        """The context ``[G, H]`` of the next question."""
        return self.model.encoders[-1].state(self._memories[-1])

    def guess(self) -> Tensor:
        """Return each game's guess ``[G, C]`` at its image's vector."""
        return self.model.regress(self.model.encoders[0].state(self._memories[0]))

    def add_round(self, question: Tensor, answer: Tensor) -> None:
        """Take in each game's finished round, as ``question`` and ``answer`` ``[G, L]``."""
        pair = joined(question, answer)
        self._memories = [
            part.add_round(memory, pair) for part, memory in zip(self.model.encoders, self._memories, strict=True)
        ]


class AnswererState:
    """The answerer's side of G games, each followed for N images: the true one alone, or every image that it might be.

    Args:
        model: The answerer.
        captions: The games' captions, ``[G, L]``.
        image_gates: The model's gates for the images, ``[G, N, 4H]``, or ``[1, N, 4H]`` if all games share them.
    """

    def __init__(self, model: Answerer, captions: Tensor, image_gates: Tensor) -> None:
        self.model = model
        self._image_gates = image_gates.expand(len(captions), -1, -1)
        self._fact_gates = model.fact_gates(captions)
        self._state: State = tuple(part.repeat(*self._image_gates.shape[:2], 1) for part in model.blank(1))

    def add_question(self, question: Tensor) -> Tensor:
        """Take in each game's ``question`` ``[G, L]``, and return the contexts ``[G N, H]`` of the answers."""
        text_gates = (self._fact_gates + self.model.question_gates(question)).unsqueeze(1)
        # In pieces and in place, because a large pool's gates take many times the memory of its states.
        count = max(1, self.model.decoder.rows_at_once // len(question))
        for start in range(0, self._image_gates.size(1), count):
            images = slice(start, start + count)
            gates = text_gates + self._image_gates[:, images]
            before = tuple(part[:, images].flatten(0, 1) for part in self._state)
            for part, after in zip(self._state, self.model.dialog(gates.flatten(0, 1), before), strict=True):
                part[:, images] = after.unflatten(0, gates.shape[:2])
        return self.model.dialog.output(self._state).flatten(0, 1).clone()

    def answer_contexts(self, questions: Tensor, images: Tensor) -> Tensor:
        """Return the contexts ``[G Q K, H]`` that questions would have, and leave the state as it is.

        Args:
            questions: Q questions for each game, ``[G, Q, L]``.
            images: The places of K of each game's images, ``[G, K]``.
        """
        game = torch.arange(len(questions), device=images.device).unsqueeze(1)
        known = self._fact_gates.unsqueeze(1) + self._image_gates[game, images]
        gates = self.model.question_gates(questions).unsqueeze(2) + known.unsqueeze(1)
        state = tuple(part[game, images].flatten(0, 1) for part in self._state)
        parent = torch.arange(images.numel(), device=images.device).view_as(images).unsqueeze(1).expand(gates.shape[:3])
        return self.model.dialog.output(self.model.dialog(gates.flatten(0, 2), state, parent.flatten()))

    def add_round(self, question: Tensor, answer: Tensor) -> None:
        """Take in each game's finished round, as ``question`` and ``answer`` ``[G, L]``."""
        self._fact_gates = self.model.fact_gates(joined(question, answer))
