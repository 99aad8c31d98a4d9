"""Word vectors from the training dialogs alone, by counting which words are said near each other."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from dialoggraph.data.corpus import Corpus
from dialoggraph.data.text.passages import Passages
from dialoggraph.data.text.tokenized import TokenizedCorpus
from dialoggraph.data.text.tokenizer import UNKNOWN, Tokenizer

WINDOW = 5
MOST_DIALOGS = 40_000
# Without this, rare words would seem to go with whatever they once stood beside.
SMOOTHING = 0.75


def count_neighbours(corpus: Corpus, tokenizer: Tokenizer) -> sparse.csr_array:
    """``[words, words]``: how often two known words share a caption or QA pair, each time counted 1 / distance."""
    dialogs = corpus.by_image[:: len(corpus) // MOST_DIALOGS + 1]
    texts = TokenizedCorpus(corpus, tokenizer).tokens(Passages(corpus).observed(dialogs))
    word, text = texts.values - (UNKNOWN + 1), texts.row_of_value
    counts = sparse.csr_array((len(tokenizer.words),) * 2)
    for distance in range(1, WINDOW + 1):
        left, right = word[:-distance], word[distance:]
        near = (text[:-distance] == text[distance:]) & (left >= 0) & (right >= 0)
        counts += sparse.csr_array((np.ones(near.sum()), (left[near], right[near])), counts.shape) / distance
    return counts + counts.T


def cooccurrence_vectors(corpus: Corpus, tokenizer: Tokenizer, size: int) -> Tensor:
    """``[words, size]``: the main components of the words' positive pointwise mutual information, at unit length.

    The first component is left out, since it tells only how frequent a word is. A word without neighbours gets zeros.

    Args:
        corpus: The training dialogs.
        tokenizer: Their vocabulary, which must have more than ``size`` words.
        size: The length of a vector.
    """
    counts = count_neighbours(corpus, tokenizer).tocoo()
    totals = counts.sum(axis=1)
    expected = totals[counts.row] * totals[counts.col] ** SMOOTHING / (totals**SMOOTHING).sum()
    information = np.log(counts.data / expected).clip(0).astype(np.float32)
    pairs = torch.from_numpy(np.stack(counts.coords))
    matrix = torch.sparse_coo_tensor(pairs, information, counts.shape, check_invariants=True)
    axes, spreads, _ = torch.svd_lowrank(matrix.coalesce(), min(size + 32, len(totals)), niter=4)
    vectors = F.normalize(axes[:, 1 : size + 1] * spreads[1 : size + 1].sqrt())
    return vectors * torch.from_numpy(totals > 0).unsqueeze(1)
