from copy import deepcopy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data
from torch_geometric.explain import AttentionExplainer, Explainer, GNNExplainer
from torch_geometric.loader import DataLoader
from torch_geometric.nn import HeteroConv, MessagePassing

from dialoggraph.nn import ConstantLink, CuedLink, EMConv, Link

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


def layer(em_steps=3, inner_steps=1, link=None):
    torch.manual_seed(0)
    conv = EMConv(CHANNELS, em_steps=em_steps, inner_steps=inner_steps, link=link)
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
    conv, x = layer(1, link=ConstantLink(CHANNELS)), torch.randn(4, CHANNELS)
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


@given(graphs, st.integers(0, 100))
def test_an_edges_weight_counts_as_so_many_copies_of_it(graph, seed):
    conv = layer()
    copies = torch.randint(3, (graph.num_edges,), generator=torch.Generator().manual_seed(seed))
    weight = copies.float().requires_grad_()
    x = conv(graph.x, graph.edge_index, graph.observed, edge_weight=weight)
    torch.testing.assert_close(x, conv(graph.x, graph.edge_index.repeat_interleave(copies, dim=1), graph.observed))
    assert torch.autograd.grad(x.sum(), weight)[0].isfinite().all()


@pytest.mark.parametrize(
    ("link", "given", "cause"),
    [
        (None, {"edge_attr": torch.ones(2)}, "DotLink does not read `edge_attr`"),
        (ConstantLink(), {"edge_attr": torch.ones(2)}, "ConstantLink does not read `edge_attr`"),
        (CuedLink(CHANNELS, 3), {}, r"needs `edge_attr` of shape \[E, 3\], not None"),
        (CuedLink(CHANNELS, 2), {"edge_attr": torch.ones(2)}, r"not \[2\]"),
        (None, {"edge_weight": torch.ones(2, 1)}, "must be 2 numbers"),
        (None, {"edge_weight": torch.tensor([1, -1])}, "at least 0"),
        (None, {"edge_weight": torch.tensor([1, torch.nan])}, "finite"),
    ],
)
def test_edge_values_that_cannot_be_used_are_refused(link, given, cause):
    edges, observed = torch.tensor([[0, 1], [2, 2]]), torch.tensor([True, True, False])
    with pytest.raises(ValueError, match=cause):
        EMConv(CHANNELS, link=link)(torch.ones(3, CHANNELS), edges, observed, **given)


def test_a_second_size_is_not_taken_for_em_steps():
    with pytest.raises(TypeError, match=r"one size.*EMConv\(16, em_steps=3\)"):
        EMConv(16, 32)


@given(graphs)
def test_states_that_start_between_minus_one_and_one_stay_there(graph):
    x = torch.where(graph.observed.unsqueeze(1), 100 * graph.x, graph.x.tanh())
    assert (layer()(x, graph.edge_index, graph.observed)[~graph.observed].abs() <= 1 + 1e-6).all()


SOURCES, TARGETS = torch.linspace(-1, 1, 4 * CHANNELS).view(4, -1).sin(), torch.eye(3, CHANNELS)
ACROSS, SEEN = torch.tensor([[0, 1, 3, 2, 2], [0, 0, 1, 2, 0]]), torch.tensor([False, True, False])


def test_a_bipartite_graph_equals_one_graph_whose_sources_are_observed():
    conv = layer()
    whole = Data(
        x=torch.cat([SOURCES, TARGETS]),
        edge_index=ACROSS + torch.tensor([[0], [4]]),
        observed=torch.cat([torch.ones(4, dtype=torch.bool), SEEN]),
    )
    x, alpha = algorithm_1(conv, whole)
    torch.testing.assert_close(conv.infer((SOURCES, TARGETS), ACROSS, SEEN), (x[4:], alpha))
    with pytest.raises(ValueError, match=r"EMConv\(\(2, 5\)\)"):
        conv((SOURCES[:, :2], TARGETS), ACROSS, SEEN)


@pytest.mark.filterwarnings("ignore:There exist node types")
def test_hetero_conv_takes_lazy_layers_for_nodes_of_different_sizes():
    across, within = ("word", "in", "text"), ("text", "follows", "text")
    convs = {across: EMConv((-1, -1)), within: EMConv(-1)}
    x = {"word": SOURCES[:, :2], "text": TARGETS}
    edges = {across: ACROSS, within: torch.tensor([[0, 1], [1, 2]])}
    out = HeteroConv(convs, aggr="mean")(x, edges, observed_dict={"text": SEEN})["text"]
    parts = convs[across]((x["word"], TARGETS), ACROSS, SEEN), convs[within](TARGETS, edges[within], SEEN)
    torch.testing.assert_close(out, sum(parts) / 2)
    assert torch.equal(out[1], TARGETS[1])
    assert [conv.channels for conv in convs.values()] == [(2, CHANNELS), CHANNELS]


def test_a_lazy_layer_is_trained_by_an_optimizer_made_before_its_first_input():
    conv = deepcopy(EMConv(-1)).double()
    conv.reset_parameters()
    optimizer = torch.optim.SGD(conv.parameters(), lr=1)
    conv((SOURCES.double(), TARGETS.double()), ACROSS, SEEN).sum().backward()
    before = deepcopy(conv.state_dict())
    optimizer.step()
    assert list(before) == list(layer().state_dict())
    assert not any(torch.equal(before[name], value) for name, value in conv.named_parameters() if "weight" in name)


@pytest.mark.parametrize(("sized", "lazy"), [(CHANNELS, -1), ((2, CHANNELS), (-1, -1)), ((2, 3), (-1, 3))])
def test_a_lazy_layer_takes_its_size_from_stored_weights(sized, lazy):
    stored, loaded = nn.ModuleList([EMConv(sized)]), nn.ModuleList([EMConv(lazy)])
    loaded.load_state_dict(stored.state_dict())
    assert loaded[0].channels == sized
    torch.testing.assert_close(loaded.state_dict(), stored.state_dict())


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
        x = function(batch.x, batch.edge_index, batch.observed, edge_weight=torch.arange(batch.num_edges) % 3)
        x = function(x, batch.edge_index, batch.observed)
        results.append((x, torch.autograd.grad(x.square().sum(), list(conv.parameters()))))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
