import math

import pytest
import torch

from dialoggraph.mrf import HIDDEN, MRF, Prior, fit_weights, log_likelihood, sample
from tests.mrf.brute_force import probabilities, random_mrf, random_states

PAIR = MRF(torch.zeros(2, 2), torch.tensor([[0], [1]]), 2 * (1 - torch.eye(2)))
AGREE, DIFFER = [0, 0], [0, 1]


def test_likelihoods_match_their_definitions():
    mrf = random_mrf(0, 4, 3, extra_edges=2)
    samples, joint = random_states(mrf, 5), probabilities(mrf)
    exact = sum(math.log(joint[tuple(row.tolist())]) for row in samples)
    pseudo = sum(
        math.log(probabilities(mrf, row.index_fill(0, node, HIDDEN))[tuple(row.tolist())])
        for row in samples
        for node in torch.arange(4)
    )
    assert log_likelihood(mrf, samples).item() == pytest.approx(exact / 5)
    assert log_likelihood(mrf, samples, "pseudo").item() == pytest.approx(pseudo / 5)


def test_samples_follow_the_distribution():
    mrf = random_mrf(1, 3, extra_edges=1)
    samples = sample(mrf, 20_000, torch.Generator().manual_seed(0))
    for states, probability in probabilities(mrf).items():
        frequency = (samples == torch.tensor(states)).all(dim=1).float().mean().item()
        assert frequency == pytest.approx(probability, abs=0.01)


@pytest.mark.parametrize("method", ["exact", "pseudo"])
@pytest.mark.parametrize(("rows", "weight"), [([AGREE] * 3 + [DIFFER], math.log(3) / 2), ([AGREE], 1), ([DIFFER], 0)])
def test_one_edge_gets_its_log_odds_cut_to_the_bounds(method, rows, weight):
    fitted = fit_weights(PAIR, torch.tensor(rows), method=method)
    assert fitted.edge_weight.item() == pytest.approx(weight, abs=1e-3)
    assert fitted.node_weight.tolist() == [1, 1]


@pytest.mark.parametrize("count", [1, 4])
def test_a_prior_balances_the_gradient_of_the_samples(count):
    weight = fit_weights(PAIR, torch.tensor([AGREE] * count), prior=Prior(0.3, 0.2)).edge_weight.item()
    assert (weight - 0.3) / 0.2**2 == pytest.approx(count * 2 / (1 + math.exp(2 * weight)), abs=0.02)


@pytest.mark.parametrize("method", ["exact", "pseudo"])
def test_samples_in_their_true_proportions_give_back_the_weights(method):
    truth = random_mrf(2, 4, 3, extra_edges=2)
    samples = torch.tensor([v for v, p in probabilities(truth).items() for _ in range(round(p * 20_000))])
    start = truth.with_weights(torch.ones_like(truth.weights))
    fitted = fit_weights(start, samples, method=method, fit_nodes=True)
    torch.testing.assert_close(fitted.weights, truth.weights, atol=0.02, rtol=0)


@pytest.mark.parametrize(("nodes", "method"), [(4, "exact"), (40, "pseudo")])
def test_auto_chooses_by_size(nodes, method):
    mrf = random_mrf(0, nodes)
    samples = random_states(mrf, 3)
    assert log_likelihood(mrf, samples, "auto") == log_likelihood(mrf, samples, method)


def test_a_graph_without_edges_has_nothing_to_fit():
    mrf = random_mrf(0, 1)
    assert torch.equal(fit_weights(mrf, torch.tensor([0])).weights, mrf.weights)
