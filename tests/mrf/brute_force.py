"""Small random MRFs, and Eq. 2 written out in plain Python as the reference."""

import itertools
import math

import numpy as np
import torch

from dialoggraph.mrf import HIDDEN, MRF


def random_mrf(seed, nodes, states=2, extra_edges=0, ties=False):
    """A tree with shuffled labels and directions, plus edges that close cycles."""
    rng = np.random.default_rng(seed)
    pairs = [(int(rng.integers(node)), node) for node in range(1, nodes)]
    others = [pair for pair in itertools.combinations(range(nodes), 2) if pair not in pairs]
    pairs += [others[index] for index in rng.permutation(len(others))[:extra_edges]]
    edges = rng.permuted(rng.permutation(nodes)[np.array(pairs, dtype=int).reshape(-1, 2)], axis=1)
    unary, pairwise = rng.normal(size=(nodes, states)), 2 * rng.normal(size=(len(edges), states, states))
    arrays = [unary, edges.T, pairwise, rng.uniform(size=len(edges)), rng.uniform(size=nodes)]
    if ties:
        arrays = [0 * unary, edges.T, (pairwise > 0).astype(float)]
    return MRF(*map(torch.from_numpy, arrays))


def hide(states, share, seed=0):
    hidden = np.random.default_rng(seed).uniform(size=states.shape) < share
    return states.masked_fill(torch.from_numpy(hidden), HIDDEN)


def random_states(mrf, *samples, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).integers(mrf.num_states, size=(*samples, mrf.num_nodes)))


def energies(mrf, evidence=None):
    """The energy of every joint state that agrees with the evidence."""
    known = [HIDDEN] * mrf.num_nodes if evidence is None else evidence.tolist()
    nodes = list(zip(mrf.node_weight.tolist(), mrf.unary.tolist(), strict=True))
    edges = list(zip(mrf.edge_weight.tolist(), mrf.pairwise.tolist(), *mrf.edge_index.tolist(), strict=True))
    return {
        v: sum(weight * table[v[i]] for i, (weight, table) in enumerate(nodes))
        + sum(weight * table[v[i]][v[j]] for weight, table, i, j in edges)
        for v in itertools.product(*(range(mrf.num_states) if state == HIDDEN else [state] for state in known))
    }


def probabilities(mrf, evidence=None):
    mass = {states: math.exp(-energy) for states, energy in energies(mrf, evidence).items()}
    total = sum(mass.values())
    return {states: value / total for states, value in mass.items()}


def is_map(mrf, states, evidence=None):
    table = energies(mrf, evidence)
    return table[tuple(states.tolist())] <= min(table.values()) + 1e-9
