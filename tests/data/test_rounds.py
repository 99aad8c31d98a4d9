import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torch_geometric.data import Batch, Dataset
from torch_geometric.loader import DataLoader as GraphLoader
from torch_geometric.transforms import ToUndirected

import dialoggraph as dg
from dialoggraph.data import Collator, RoundDataset, Tokenizer
from tests.samples import WORDS, random_features, random_records, write_json

RECORDS = [*random_records([1, 3], options=2), random_records([100], options=7)[0] | {"image_id": 7}]
ROUNDS = [(record, number) for record in RECORDS for number in range(len(record["dialog"]))]
TOKENIZER = Tokenizer(WORDS)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return dg.read_dialogs(write_json(tmp_path_factory.mktemp("rounds") / "d.json", RECORDS))


def plain(graph):
    return {key: torch.as_tensor(getattr(graph, key)).tolist() for key in {*graph.keys(), "candidates"}}


@pytest.mark.parametrize("task", ["answer", "question"])
@pytest.mark.parametrize(("edges", "history"), [("query", "pairs"), ("all", "joined")])
def test_graphs_equal_pygs_own_batching(corpus, task, edges, history):
    dataset, chosen = RoundDataset(corpus, task, edges, history), [-1, 0, 2, 2, 5]
    graphs, singles = dataset.graphs(dataset.rounds[chosen]), [dataset[index] for index in chosen]
    assert plain(graphs) == plain(Batch.from_data_list(singles))
    assert [plain(graph) for graph in graphs.to_data_list()] == [plain(graph) for graph in singles]
    for graph in singles:
        nodes = range(corpus.position[graph["round"].item()] + 2)
        pairs = [[j, i] for j in nodes for i in nodes if i != j and (edges == "all" or i == nodes[-1])]
        assert sorted(graph.edge_index.T.tolist()) == pairs
        assert graph.observed.tolist() == [node != nodes[-1] for node in nodes]
        assert graph.node_type.tolist() == [0, *[1] * (len(nodes) - 2), 2]


def test_torchs_loader_gives_each_round_its_texts_and_image(corpus):
    features = random_features(RECORDS)
    loader = DataLoader(RoundDataset(corpus), len(ROUNDS), collate_fn=Collator(corpus, TOKENIZER, features))
    (batch,) = loader
    tokens = [[token for token in row if token] for row in batch.texts.tokens.tolist()]
    assert len(set(map(tuple, tokens))) == len(tokens)
    for graph, (record, number) in enumerate(ROUNDS):
        entry = record["dialog"][number]
        pairs = [f"{earlier['question']} {earlier['answer']}" for earlier in record["dialog"][:number]]
        texts, images = batch.views[:, batch.node_view[batch.graphs.batch == graph]].tolist()
        said = [record["caption"], *pairs, entry["question"]]
        assert [tokens[row] for row in texts] == [TOKENIZER.encode(text) for text in said]
        options = [tokens[row] for row in batch.candidate_row[graph].tolist() if row >= 0]
        assert options == [TOKENIZER.encode(text) for text in entry["options"]]
        (image,) = set(images)
        expected = features.read([str(record["image_id"])]).regions[0]
        np.testing.assert_allclose(batch.images.regions[image][batch.images.mask[image]], expected, rtol=1e-6)


def test_pygs_loader_leaves_the_targets_unshifted(corpus):
    batches = list(GraphLoader(RoundDataset(corpus), batch_size=32))
    assert torch.cat([batch.y for batch in batches]).tolist() == [r["dialog"][n]["gt_index"] for r, n in ROUNDS]
    assert (Collator(corpus, TOKENIZER)(batches[0]).candidate_row >= 0).sum(dim=1).tolist() == [2] * 4 + [7] * 28


def test_the_rounds_are_a_pyg_dataset(corpus):
    dataset = RoundDataset(corpus, transform=ToUndirected())
    shuffled, order = dataset[2:8].shuffle(return_perm=True)
    assert isinstance(shuffled, Dataset)
    assert [graph.round.item() for graph in shuffled] == shuffled.rounds.tolist() == (order + 2).tolist()
    assert dataset[[5, 1]].rounds.tolist() == [5, 1]
    assert dataset[:0].rounds.tolist() == []
    assert all(graph.is_undirected() for graph in shuffled)
    assert not RoundDataset(corpus)[2].is_undirected()


def test_a_transform_of_the_edges_leaves_all_else_alone(corpus):
    for before, after in zip(RoundDataset(corpus)[:12], RoundDataset(corpus, transform=ToUndirected()), strict=False):
        assert plain(before) | {"edge_index": None} == plain(after) | {"edge_index": None}


@pytest.mark.parametrize("workers", [0, 1])
def test_a_long_list_of_options_pads_only_its_own_batch(corpus, workers):
    batches = list(GraphLoader(RoundDataset(corpus)[:6], batch_size=3, num_workers=workers))
    assert [batch.candidates.shape for batch in batches] == [(3, 2), (3, 7)]
    assert (batches[1].candidates >= 0).sum(dim=1).tolist() == [2, 7, 7]
