"""The two sides of a batch of games. Each keeps a state of fixed size, so a round costs the same however late it is.

Texts pass between them as the speaker's tokens, and the hearer translates them into its own vocabulary.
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
    return torch.from_numpy(source.translation(target)).to(device)


class QuestionerState:
    """It starts from the captions of ``turns``, and never sees an image."""

    def __init__(self, model: Questioner, turns: Turns) -> None:
        self.model = model
        self._memories = [listener.start(turns) for listener in model.encoders]

    @property
    def context(self) -> Tensor:
        """``[G, H]``, for the next question."""
        return self.model.encoders[-1].state(self._memories[-1])

    def guess(self) -> Tensor:
        """``[G, C]``."""
        return self.model.regress(self.model.listener.state(self._memories[0]))

    def add_round(self, question: Tensor, answer: Tensor) -> None:
        pair = joined(question, answer)
        self._memories = [
            part.add_round(memory, pair) for part, memory in zip(self.model.encoders, self._memories, strict=True)
        ]


class AnswererState:
    """G games, each followed for N images at once: the true one alone, or every image that it might be.

    ``image_gates`` is ``[G, N, 4H]`` or, where all games have the same images, ``[1, N, 4H]``.
    """

    def __init__(self, model: Answerer, captions: Tensor, image_gates: Tensor) -> None:
        self.model, self._image_gates = model, image_gates
        self._fact_gates = model.fact_gates(captions)
        self._state: State = model.blank(len(captions) * image_gates.size(1))

    def add_question(self, question: Tensor) -> Tensor:
        """Take in each game's question ``[G, L]``. Returns the contexts ``[G N, H]`` of the answers."""
        gates = (self._fact_gates + self.model.question_gates(question)).unsqueeze(1) + self._image_gates
        self._state = self.model.dialog(gates.flatten(0, 1), self._state)
        return self.model.dialog.output(self._state)

    def answer_contexts(self, questions: Tensor, images: Tensor) -> Tensor:
        """``[G Q K, H]``: the contexts if ``questions`` ``[G, Q, L]`` were asked about the ``images`` ``[G, K]``."""
        games, count = len(questions), self._image_gates.size(1)
        game = torch.arange(games, device=images.device).unsqueeze(1)
        seen = self._fact_gates.unsqueeze(1) + self._image_gates.expand(games, -1, -1)[game, images]
        gates = self.model.question_gates(questions).unsqueeze(2) + seen.unsqueeze(1)
        state = tuple(part[(game * count + images).flatten()] for part in self._state)
        parent = torch.arange(images.numel(), device=images.device).view(games, 1, -1).expand(gates.shape[:3])
        return self.model.dialog.output(self.model.dialog(gates.flatten(0, 2), state, parent.flatten()))

    def add_round(self, question: Tensor, answer: Tensor) -> None:
        self._fact_gates = self.model.fact_gates(joined(question, answer))
