import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data
from torch_geometric.explain import AttentionExplainer, Explainer, GNNExplainer
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MessagePassing

from dialoggraph.nn import ConstantLink, EMConv, Link

CHANNELS = 5


def random_graph(nodes, seed, density=0.5):
    """Any number of unobserved nodes, with self loops and nodes that no edge enters."""
    rng = torch.Generator().manual_seed(seed)
    edges = (torch.rand(nodes, nodes, generator=rng) < density).nonzero()
    return Data(
        x=torch.randn(nodes, CHANNELS, generator=rng),
        edge_index=edges[torch.randperm(len(edges), generator=rng)].T.contiguous(),
        observed=torch.rand(nodes, generator=rng) < 0.5,
    )


graphs = st.builds(random_graph, st.integers(1, 8), st.integers(0, 10**6), st.sampled_from([0, 0.2, 0.6, 1]))


def layer(*arguments, **settings):
    torch.manual_seed(0)
    conv = EMConv(CHANNELS, *arguments, **settings)
    for parameter in conv.link.parameters():
        parameter.data *= 3  # a fresh link's weights are too nearly equal to tell a wrong one apart
    return conv


def run(conv, graph):
    return conv.infer(graph.x, graph.edge_index, graph.observed)


def algorithm_1(conv, graph):
    """The paper's algorithm, on a dense weight matrix."""
    h, nodes = graph.x.clone(), range(graph.num_nodes)
    neighbours = [[j for j, k in graph.edge_index.T.tolist() if k == i and j != i] for i in nodes]
    history = []
    for _ in range(conv.em_steps):
        w = torch.zeros(len(h), len(h))
        for i in nodes:
            w[i, neighbours[i]] = (conv.link.layers(h[neighbours[i]]) @ conv.link.layers(h[i]) / CHANNELS).softmax(0)
        for _ in range(conv.inner_steps):
            h = torch.stack([h[i] if graph.observed[i] else conv.gru(w[i] @ h, h[i]) for i in nodes])
        history.append(w[graph.edge_index[1], graph.edge_index[0]])
    return h, torch.stack(history)


@given(graphs, st.integers(1, 4), st.integers(1, 3))
@torch.no_grad()
def test_equals_a_dense_algorithm_1(graph, em_steps, inner_steps):
    conv = layer(em_steps, inner_steps)
    torch.testing.assert_close(run(conv, graph), algorithm_1(conv, graph))


@given(graphs)
def test_observed_nodes_stay_and_incoming_weights_sum_to_one(graph):
    x, alpha = run(layer(), graph)
    source, target = graph.edge_index
    assert torch.equal(x[graph.observed], graph.x[graph.observed])
    entered = torch.isin(torch.arange(graph.num_nodes), target[source != target]).float()
    torch.testing.assert_close(torch.zeros(3, graph.num_nodes).index_add(1, target, alpha), entered.expand(3, -1))


@given(st.lists(graphs, min_size=1, max_size=4))
def test_a_batch_from_pygs_loader_equals_single_graphs(parts):
    conv, (batch,) = layer(), DataLoader(parts, batch_size=4)
    states, weights = zip(*(run(conv, part) for part in parts), strict=True)
    torch.testing.assert_close(run(conv, batch), (torch.cat(states), torch.cat(weights, dim=1)))


def test_edges_sorted_by_target_give_the_same():
    """Such edges carry a `ptr`, by which PyG reaches torch-scatter if it is installed."""
    conv, graph = layer(), random_graph(30, 1)
    edges, order = EdgeIndex(graph.edge_index, sparse_size=(30, 30)).sort_by("col")
    x, alpha = conv.infer(graph.x, edges.fill_cache_(), graph.observed)
    expected_x, expected_alpha = algorithm_1(conv, graph)
    torch.testing.assert_close((x, alpha), (expected_x, expected_alpha[:, order]))


def test_zero_steps_return_the_input():
    graph = random_graph(5, 0)
    x, alpha = run(layer(0), graph)
    assert torch.equal(x, graph.x)
    assert alpha.shape == (0, graph.num_edges)


def test_a_constant_link_gives_the_mean():
    conv, x = layer(1, link=ConstantLink()), torch.randn(4, CHANNELS)
    out = conv(x, torch.tensor([[0, 1, 2], [3, 3, 3]]), torch.tensor([True, True, True, False]))
    torch.testing.assert_close(out[3], conv.gru(x[:3].mean(0), x[3]))


def test_a_custom_link_reads_edge_attributes():
    class Given(Link):
        def forward(self, key_i, key_j, edge_attr):
            return edge_attr.log()

    edges, observed = torch.tensor([[0, 1], [2, 2]]), torch.tensor([True, True, False])
    _, alpha = layer(1, link=Given()).infer(torch.randn(3, CHANNELS), edges, observed, torch.tensor([1.0, 3.0]))
    torch.testing.assert_close(alpha, torch.tensor([[0.25, 0.75]]))


def test_resetting_draws_every_parameter_anew():
    conv = layer()
    before = [parameter.clone() for parameter in conv.parameters()]
    conv.reset_parameters()
    assert isinstance(conv, MessagePassing)
    assert not any(torch.equal(old, new) for old, new in zip(before, conv.parameters(), strict=True))


def test_observed_must_be_a_mask():
    graph = random_graph(4, 0)
    with pytest.raises(ValueError, match="observed must be 4 bools"):
        layer()(graph.x, graph.edge_index, graph.observed.long())


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = layer()

    def forward(self, x, edge_index, observed):
        return self.conv(x, edge_index, observed)


def explained(algorithm):
    """Node 3 is unobserved. Edges 0 and 1 enter it; the others enter observed nodes."""
    model, x = Classifier(), torch.randn(4, CHANNELS)
    edges, observed = torch.tensor([[0, 1, 3, 0, 2], [3, 3, 0, 2, 1]]), torch.tensor([True, True, True, False])
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(model, algorithm, "model", config, edge_mask_type="object")
    return explainer(x, edges, index=3, observed=observed).edge_mask, model.conv.infer(x, edges, observed)[1]


def test_gnn_explainer_finds_the_edges_into_the_unobserved_node():
    mask, _ = explained(GNNExplainer(epochs=10))
    assert (mask > 0).tolist() == [True, True, False, False, False]


def test_attention_explainer_reads_the_weights():
    mask, alpha = explained(AttentionExplainer(reduce="mean"))
    torch.testing.assert_close(mask[:2], alpha.mean(0)[:2])


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiles_as_one_graph(backend):
    conv = layer(2)
    compiled = torch.compile(conv, backend=backend, fullgraph=True, dynamic=True)
    batch = Batch.from_data_list([random_graph(7, seed) for seed in range(2)])
    results = []
    for function in (conv, compiled):
        x = function(batch.x, batch.edge_index, batch.observed)
        results.append((x, torch.autograd.grad(x.square().sum(), list(conv.parameters()))))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
