import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data

from dialoggraph.mrf import HIDDEN, MRF, max_product
from tests.mrf.brute_force import energies, hide, is_map, probabilities, random_mrf, random_states

quick = settings(max_examples=60, derandomize=True, deadline=None)
seeds = st.integers(0, 10_000)
trees = st.builds(random_mrf, seeds, st.integers(1, 6), st.integers(2, 3), ties=st.booleans())


@quick
@given(trees, seeds, st.sampled_from([0, 0.7, 1]))
def test_states_and_beliefs_are_exact_on_trees(tree, seed, hidden_share):
    evidence = hide(random_states(tree, seed=seed), hidden_share, seed)
    result = max_product(tree, evidence, max_sweeps=1)
    assert result.converged and is_map(tree, result.states, evidence)

    joint = probabilities(tree, evidence)
    for node, belief in enumerate(result.beliefs.tolist()):
        best = [max((p for v, p in joint.items() if v[node] == k), default=0) for k in range(tree.num_states)]
        assert belief == pytest.approx([p / sum(best) for p in best])


@quick
@given(seeds)
def test_exact_with_ties_when_evidence_cuts_the_only_cycle(seed):
    ring = torch.stack([torch.arange(7), torch.arange(7).roll(1)])
    tied = random_mrf(seed, 7, extra_edges=1, ties=True)
    mrf = MRF(tied.unary, ring, tied.pairwise)
    evidence = torch.full((7,), HIDDEN).index_fill(0, torch.tensor(seed % 7), 1)
    assert is_map(mrf, max_product(mrf, evidence).states, evidence)


def test_a_long_chain_with_every_belief_tied_alternates():
    chain = MRF(torch.zeros(300, 2), torch.stack([torch.arange(299), torch.arange(1, 300)]), torch.eye(2))
    result = max_product(chain)
    assert (result.beliefs == 0.5).all() and (result.states.diff() != 0).all()


def test_ties_on_a_triangle_are_broken_consistently():
    triangle = MRF(torch.zeros(3, 3), torch.tensor([[0, 0, 1], [1, 2, 2]]), torch.eye(3))
    assert sorted(max_product(triangle).states.tolist()) == [0, 1, 2]


@quick
@given(st.builds(random_mrf, seeds, st.integers(3, 6), extra_edges=st.integers(1, 4)))
def test_a_clear_fixed_point_on_cycles_beats_every_change_of_two_nodes(mrf):
    result = max_product(mrf, tolerance=1e-8)
    table, found = energies(mrf), tuple(result.states.tolist())
    near = [e for v, e in table.items() if sum(a != b for a, b in zip(v, found, strict=True)) <= 2]
    is_clear = result.converged and (result.beliefs - 0.5).abs().min() > 1e-4
    assert not is_clear or table[found] == min(near)


def test_most_small_loopy_graphs_reach_the_true_map():
    graphs = [random_mrf(seed, 6, 3, extra_edges=1 + seed % 5) for seed in range(200)]
    states = max_product(MRF.batch(graphs)).states.split(6)
    share = sum(map(is_map, graphs, states, strict=True)) / len(graphs)
    print(f"true MAP on {share:.1%} of the loopy graphs")
    assert share >= 0.9


def test_trees_stay_exact_beside_a_graph_that_has_not_settled():
    graphs = [random_mrf(seed, 7, ties=seed % 2) for seed in range(10)] + [random_mrf(0, 7, extra_edges=9)]
    result = max_product(MRF.batch(graphs), max_sweeps=2)
    assert not result.converged
    assert all(map(is_map, graphs[:-1], result.states.split(7)[:-1], strict=True))


def test_samples_together_equal_samples_alone():
    mrf = random_mrf(0, 6, 3, extra_edges=4)
    evidence = hide(random_states(mrf, 8), 0.7)
    options = {"max_sweeps": 5, "tolerance": 0}
    together = max_product(mrf, evidence, **options)
    alone = [max_product(mrf, row, **options) for row in evidence]
    assert torch.equal(together.states, torch.stack([result.states for result in alone]))
    torch.testing.assert_close(together.beliefs, torch.stack([result.beliefs for result in alone]))


def test_a_pyg_batch_is_an_mrf():
    graphs = [random_mrf(nodes, nodes) for nodes in (4, 1, 6)]
    batch = Batch.from_data_list(
        [Data(g.unary, g.edge_index, g.pairwise, w_edge=g.edge_weight, w_node=g.node_weight) for g in graphs]
    )
    states = max_product(MRF(batch.x, batch.edge_index, batch.edge_attr, batch.w_edge, batch.w_node)).states
    assert all(map(is_map, graphs, states.split([4, 1, 6]), strict=True))
