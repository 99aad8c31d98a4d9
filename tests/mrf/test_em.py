from itertools import pairwise

import pytest
import torch

from dialoggraph.mrf import HIDDEN, Prior, expectation_maximization, fit_weights, log_likelihood, sample
from examples import mrf as example
from tests.mrf.brute_force import hide, is_map, random_mrf, random_states


@pytest.mark.parametrize("seed", range(4))
def test_the_objective_never_falls_and_the_evidence_stays(seed):
    mrf = random_mrf(seed, 6, 3, extra_edges=6)
    evidence = hide(random_states(mrf, 20, seed=seed), 0.6, seed)
    result = expectation_maximization(mrf, evidence, method="exact", prior=Prior())
    assert len(result.objectives) > 1
    assert all(later >= earlier for earlier, later in pairwise(result.objectives))
    assert torch.equal(result.states.masked_fill(evidence == HIDDEN, HIDDEN), evidence)


def test_em_ends_where_both_steps_are_optimal():
    tree = random_mrf(0, 5, 3)
    evidence = hide(random_states(tree, 20), 0.4)
    result = expectation_maximization(tree, evidence)
    assert result.converged
    assert all(is_map(result.mrf, *pair) for pair in zip(result.states, evidence, strict=True))
    torch.testing.assert_close(result.edge_weights[-1], fit_weights(tree, result.states).edge_weight, atol=1e-3, rtol=0)
    assert result.objectives[-1] == pytest.approx(log_likelihood(result.mrf, result.states).item())
    assert not expectation_maximization(tree, evidence, max_steps=1).converged


@pytest.mark.parametrize("method", ["exact", "pseudo"])
def test_every_tensor_follows_the_device_of_the_mrf(method):
    mrf = random_mrf(0, 4, extra_edges=2)
    evidence = torch.tensor([HIDDEN, HIDDEN, HIDDEN, 1])
    expected = expectation_maximization(mrf, evidence, method=method, prior=Prior())
    # A tensor made without a device now lands on "meta" and cannot mix with the MRF's.
    with torch.device("meta"):
        result = expectation_maximization(mrf.to("cpu"), evidence, method=method, prior=Prior())
        assert sample(mrf, 1).device == mrf.device
    assert result.states.shape == (4,) and torch.equal(result.edge_weights, expected.edge_weights)


def test_the_example_recovers_and_draws_the_planted_graph(tmp_path):
    planted, result, accuracy = example.recover(seed=0)
    assert example.edge_auc(result.mrf.edge_weight, planted) >= 0.9
    assert accuracy["EM"] > accuracy["equal\nweights"]
    assert accuracy["EM"] > accuracy["planted\nweights"] - 0.03
    example.draw(planted, result, accuracy).savefig(tmp_path / "mrf.svg")
    assert "Recovered graph" in (tmp_path / "mrf.svg").read_text()


def test_the_examples_auc_counts_ordered_pairs():
    assert example.edge_auc(torch.tensor([0.9, 0.2, 0.2, 0.5]), torch.tensor([1, 1, 0, 0])) == 2.5 / 4
