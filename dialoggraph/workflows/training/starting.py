"""Starting a model from what is known already: a trained model's weights, word vectors, or the dialogs' own words."""

import logging
from copy import deepcopy

import numpy as np
import torch
from torch import nn

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.text.cooccurrence import cooccurrence_vectors
from dialoggraph.data.text.tokenizer import UNKNOWN, Tokenizer
from dialoggraph.errors import InputError
from dialoggraph.models.base import BaseModel

# The share of its random start that a word keeps, so that words with the same neighbours still differ.
RANDOM_SHARE = 0.25

log = logging.getLogger(__name__)


@torch.no_grad()
def continued(start: BaseModel, settings: object, tokenizer: Tokenizer) -> BaseModel:
    """A new model with the weights of ``start``, whose words come first in ``tokenizer``. New words start at random."""
    model = type(start)(settings, tokenizer, start.image_input, **_own_copies(start.backbones))
    weights = model.state_dict()
    for name, old in start.state_dict().items():
        if name not in weights or weights[name].dim() != old.dim():
            raise InputError(f"the model to start from has {name}, which its settings would not make")
        weights[name][tuple(map(slice, old.shape))] = old
    if new := len(tokenizer) - len(start.tokenizer):
        log.info("The vocabulary grows by %d words", new)
    return model


def _own_copies(backbones: dict[str, nn.Module]) -> dict[str, nn.Module]:
    """Training must leave the caller's model as it was."""
    trained = {name for name, module in backbones.items() if any(p.requires_grad for p in module.parameters())}
    return {name: deepcopy(module) if name in trained else module for name, module in backbones.items()}


@torch.no_grad()
def start_words(model: BaseModel, vectors: np.ndarray, found: np.ndarray) -> None:
    """Give the tokenizer's words that were ``found`` ``[W]`` their ``vectors`` ``[W, D]``.

    The others keep their random start, at the spread of the given ones.
    """
    known = torch.from_numpy(vectors[found])
    embeddings = model.word_embeddings()
    if [embedding.embedding_dim for embedding in embeddings] != [known.size(1)] * max(1, len(embeddings)):
        raise InputError(f"the word vectors are {known.size(1)} wide, and the model has no embeddings of that width")
    for embedding in embeddings:
        embedding.weight.mul_(known.square().mean().sqrt() / embedding.weight.std())
        embedding.weight[UNKNOWN + 1 :][torch.from_numpy(found)] = known.to(embedding.weight)
    log.info("%d of the %d words start from the given vectors", found.sum(), len(found))


@torch.no_grad()
def start_from_cooccurrence(model: BaseModel, corpus: Corpus) -> None:
    """Start words that are said among the same words near each other. Too few words for that stay as they are."""
    for embedding in model.word_embeddings():
        size = embedding.embedding_dim
        if len(model.tokenizer.words) > size:
            vectors = cooccurrence_vectors(corpus, model.tokenizer, size) * size**0.5
            embedding.weight[UNKNOWN + 1 :].mul_(RANDOM_SHARE).add_(vectors)
