import re

import pytest
import torch
from torch import tensor

from dialoggraph import mrf
from dialoggraph.errors import InputError

GOOD = {"unary": torch.zeros(3, 2), "edge_index": tensor([[0, 1], [1, 2]]), "pairwise": torch.eye(2)}
CHAIN = mrf.MRF(**GOOD)
STATES = tensor([0, 1, 0])


def unconnected(nodes):
    return mrf.MRF(torch.zeros(nodes, 2), torch.zeros(2, 0, dtype=torch.long), torch.eye(2))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("unary", [[0.0, 0.0]], "unary must be a tensor, not list"),
        ("unary", torch.zeros(3), "unary must have shape [nodes, states], not [3]"),
        ("unary", torch.zeros(3, 1), "at least 1 node and 2 states"),
        ("unary", torch.zeros(3, 2).half(), "not torch.float16"),
        ("unary", torch.zeros(3, 2).log(), "unary must be finite"),
        ("edge_index", tensor([[0, 1], [1, 3]]), "edge_index[1, 1] is 3, outside [0, 2]"),
        ("edge_index", tensor([[0, 2], [1, 2]]), "self loop at node 2"),
        ("edge_index", tensor([[2, 1], [1, 2]]), "joins nodes 1 and 2 more than once"),
        ("pairwise", torch.eye(3), "shape [2, 2, 2] or [2, 2], not [3, 3]"),
        ("pairwise", torch.eye(2, device="meta"), "pairwise is on meta, but the MRF is on cpu"),
        ("edge_weight", tensor([0.5, 1.5]), "edge_weight[1] is 1.5, outside [0, 1]"),
        ("node_weight", torch.ones(2), "node_weight must have shape [3]"),
    ],
)
def test_a_malformed_mrf_is_refused(name, value, message):
    with pytest.raises(InputError, match=re.escape(message)):
        mrf.MRF(**GOOD | {name: value})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mrf.max_product(CHAIN, tensor([0, 2, 0])), "evidence[1] is 2, outside [-1, 1]"),
        (lambda: mrf.max_product(CHAIN, tensor([0, 1])), "shape [3] or [samples, 3]"),
        (lambda: mrf.max_product(CHAIN, damping=1), "damping < 1"),
        (lambda: mrf.fit_weights(CHAIN, tensor([0, mrf.HIDDEN, 0])), "samples[1] is -1"),
        (lambda: mrf.fit_weights(CHAIN, STATES.expand(0, 3)), "at least one sample"),
        (lambda: mrf.fit_weights(CHAIN, STATES, method="fast"), "auto, exact, pseudo"),
        (lambda: mrf.fit_weights(unconnected(20), torch.zeros(20).long(), method="exact"), "too large"),
        (lambda: mrf.sample(unconnected(100_000), 1), "at most 16,777,216"),
        (lambda: mrf.sample(CHAIN, 0), "num_samples"),
        (lambda: mrf.expectation_maximization(CHAIN, STATES, max_steps=0), "max_steps"),
        (lambda: mrf.Prior(std=0), "positive"),
        (lambda: mrf.MRF.batch([]), "one or more MRFs"),
    ],
)
def test_a_bad_argument_is_refused(call, message):
    with pytest.raises(InputError, match=re.escape(message)):
        call()
