"""AQM+ (Lee et al. 2019): ask what would tell most about the image, by a model of the answerer."""

import torch
from torch import Tensor

from dialoggraph.data.turns import widened
from dialoggraph.game.bot_states import AnswererState
from dialoggraph.models.bots.answerer import Answerer
from dialoggraph.nn.generation.search import Search
from dialoggraph.nn.retrieval import distances

TOP_IMAGES = 20
TOP_QUESTIONS = 20
PRIOR_SHARPNESS = 10
PRIOR_WEIGHT = 6


class Belief:
    """For each of G games, a posterior over a pool of N images. All texts are in the vocabulary of ``model``.

    Args:
        model: The approximate answerer.
        captions: The games' captions, ``[G, L]``.
        image_gates: That model's gates for the pool's images, ``[N, 4H]``.
        cosines: The cosines between the guess from each caption and the images, ``[G, N]``.
    """

    def __init__(self, model: Answerer, captions: Tensor, image_gates: Tensor, cosines: Tensor) -> None:
        self._decoder = model.decoder
        self._answerer = AnswererState(model, captions, image_gates.unsqueeze(0))
        self.log_posterior = PRIOR_WEIGHT * (-PRIOR_SHARPNESS * distances(cosines)).log_softmax(dim=1)

    def gains(self, questions: Tensor) -> Tensor:
        """Return the mutual information ``[G, Q]`` between the image and the answer to ``questions`` ``[G, Q, L]``.

        The images are the likeliest K, and the answers those that the model would give for each of them.
        """
        log_prior, images = self.log_posterior.topk(min(TOP_IMAGES, self.log_posterior.size(1)))
        count = images.size(1)
        contexts = self._answerer.answer_contexts(questions, images)
        answers = self._likeliest_answers(contexts).unflatten(0, (-1, count))
        repeated = (answers.unsqueeze(1) == answers.unsqueeze(2)).all(dim=3).tril(-1).any(dim=2)
        question, answer = (~repeated).nonzero(as_tuple=True)
        which = question.unsqueeze(1) * count + torch.arange(count, device=question.device)
        texts = answers[question, answer].repeat_interleave(count, dim=0)
        log_p = self._decoder.log_likelihood(contexts, texts, which.flatten())
        likelihood = log_p.new_full((len(answers), count, count), -torch.inf)
        likelihood[question, answer] = log_p.view(-1, count)
        return mutual_information(log_prior.unsqueeze(1), likelihood.view(*questions.shape[:2], count, count))

    def update(self, question: Tensor, answer: Tensor) -> None:
        """Take in each game's ``question`` and real ``answer``, both ``[G, L]``, by Bayes' rule."""
        contexts = self._answerer.add_question(question)
        texts = answer.repeat_interleave(self.log_posterior.size(1), dim=0)
        log_p = self._decoder.log_likelihood(contexts, texts, torch.arange(len(texts), device=texts.device))
        self.log_posterior = (self.log_posterior + log_p.view_as(self.log_posterior)).log_softmax(dim=1)
        self._answerer.add_round(question, answer)

    def _likeliest_answers(self, contexts: Tensor) -> Tensor:
        decoder = self._decoder
        parts = [Search()(decoder, part).tokens[:, 0] for part in contexts.split(decoder.rows_at_once)]
        longest = max(part.size(1) for part in parts)
        return torch.cat([widened(part, longest) for part in parts])


def first_best(gains: Tensor) -> Tensor:
    """Return each game's best question ``[G]`` by its ``gains`` ``[G, Q]``.

    Of questions whose gains differ only by rounding, the earliest wins, which is the likeliest.
    """
    return (gains >= gains.amax(dim=1, keepdim=True) - 1e-5).to(torch.uint8).argmax(dim=1)


def mutual_information(log_prior: Tensor, log_likelihood: Tensor) -> Tensor:
    r"""Return :math:`H(a) - H(a | c)` for an answer a and an image c, with the shape ``[...]``.

    Args:
        log_prior: The logits of C images, ``[..., C]``.
        log_likelihood: The logits of A answers for each image, ``[..., A, C]``.
    """
    prior = log_prior.double().softmax(dim=-1).unsqueeze(-2)
    likelihood = log_likelihood.double().softmax(dim=-2)
    marginal = (likelihood * prior).sum(dim=-1)
    return (torch.special.entr(marginal) - (torch.special.entr(likelihood) * prior).sum(dim=-1)).sum(dim=-1)
