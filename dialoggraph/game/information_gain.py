"""AQM+ (Lee et al. 2019): ask what would tell most about the image, by a model of the answerer."""

import torch
from torch import Tensor

from dialoggraph.game.bot_states import AnswererState
from dialoggraph.models.bots.answerer import Answerer
from dialoggraph.nn.generation.search import Search
from dialoggraph.nn.retrieval import distances

TOP_IMAGES = TOP_QUESTIONS = 20
PRIOR_SHARPNESS, PRIOR_WEIGHT = 10, 6


class Belief:
    """For each of G games, a posterior over a pool of N images. All texts are in the vocabulary of ``model``.

    Args:
        model: the approximate answerer.
        image_gates: ``[N, 4H]``, from that model.
        cosines: ``[G, N]``, between the images and the guess from the caption.
    """

    def __init__(self, model: Answerer, captions: Tensor, image_gates: Tensor, cosines: Tensor) -> None:
        self._decoder, self._seat = model.decoder, AnswererState(model, captions, image_gates.unsqueeze(0))
        self.log_posterior = PRIOR_WEIGHT * (-PRIOR_SHARPNESS * distances(cosines)).log_softmax(dim=1)

    def gains(self, questions: Tensor) -> Tensor:
        """``[G, Q]``: for ``questions`` ``[G, Q, L]``, the mutual information between the image and the answer.

        The images are the likeliest K, and the answers those that the model would give for each of them.
        """
        log_prior, images = self.log_posterior.topk(min(TOP_IMAGES, self.log_posterior.size(1)))
        count, contexts = images.size(1), self._seat.answer_contexts(questions, images)
        answers = Search()(self._decoder, contexts).tokens.view(len(contexts) // count, count, -1)
        repeated = (answers.unsqueeze(1) == answers.unsqueeze(2)).all(dim=3).tril(-1).any(dim=2)
        asked, answer = (~repeated).nonzero(as_tuple=True)
        which = asked.unsqueeze(1) * count + torch.arange(count, device=asked.device)
        log_p = self._decoder(contexts, answers[asked, answer].repeat_interleave(count, dim=0), which.flatten())
        likelihood = log_p.new_full((len(answers), count, count), -torch.inf)
        likelihood[asked, answer] = log_p.sum(dim=1).view(-1, count)
        return mutual_information(log_prior.unsqueeze(1), likelihood.view(*questions.shape[:2], count, count))

    def update(self, question: Tensor, answer: Tensor) -> None:
        """Add the real answer's log-likelihood for every image of the pool."""
        contexts = self._seat.add_question(question)
        log_p = self._decoder(contexts, answer.repeat_interleave(self.log_posterior.size(1), dim=0))
        self.log_posterior = (self.log_posterior + log_p.sum(dim=1).view_as(self.log_posterior)).log_softmax(dim=1)
        self._seat.add_round(question, answer)


def first_best(gains: Tensor) -> Tensor:
    """``[G]``: of questions whose ``gains`` ``[G, Q]`` differ only by rounding, the earliest: the likeliest."""
    return (gains >= gains.amax(dim=1, keepdim=True) - 1e-5).to(torch.uint8).argmax(dim=1)


def mutual_information(log_prior: Tensor, log_likelihood: Tensor) -> Tensor:
    r""":math:`H(a) - H(a | c)`, from logits ``[..., C]`` of the images and ``[..., A, C]`` of each one's answers."""
    prior, likelihood = log_prior.double().softmax(dim=-1).unsqueeze(-2), log_likelihood.double().softmax(dim=-2)
    marginal = (likelihood * prior).sum(dim=-1)
    return (torch.special.entr(marginal) - (torch.special.entr(likelihood) * prior).sum(dim=-1)).sum(dim=-1)
