"""The fast path against the plain one."""

import pytest
import torch
import torch.nn.functional as F

import dialoggraph as dg
from benchmarks.plain import Plain
from dialoggraph.data import Tokenizer
from dialoggraph.models import ranking_model, text_banks
from dialoggraph.models.settings import ImageInput
from dialoggraph.workflows.training.configuration import resolve
from tests.samples import random_features, random_records, untrained, whole_batch, write_json


def assert_same_scores_and_gradients(model, corpus, features):
    dialogs, plain = list(range(len(corpus))), Plain(model, corpus, features)
    with torch.no_grad():
        expected = torch.stack([scores for scores, _ in plain.round_scores(dialogs)], dim=1)
    scored = model.score_rounds(corpus, corpus.ranked_rounds("answer"), features)
    torch.testing.assert_close(torch.from_numpy(scored.scores.values), expected.flatten(), atol=1e-4, rtol=0)

    model.train()
    batch = whole_batch(model, corpus, features)
    losses = F.cross_entropy(model(batch).scores, batch.graphs.y), plain.loss(dialogs)
    fast, slow = (torch.autograd.grad(loss, list(model.parameters())) for loss in losses)
    torch.testing.assert_close(fast, slow, atol=1e-4, rtol=0)
    for ours, theirs in zip(fast, slow, strict=True):  # 1e-4 alone would pass any small gradient
        assert (ours - theirs).norm() <= 1e-3 * theirs.norm() + 1e-9


@pytest.mark.parametrize("images", [True, False])
def test_on_texts_long_enough_to_be_cut(tmp_path, images):
    records = random_records([4, 4, 4], longest=30)
    corpus = dg.read_dialogs(write_json(tmp_path / "d.json", records))
    model = untrained(images=images, dropout=0)
    assert_same_scores_and_gradients(model, corpus, random_features(records) if images else None)


def test_batches_that_share_their_texts_score_as_they_do_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(ranking_model, "NODES_AT_ONCE", 40)
    monkeypatch.setattr(text_banks, "BATCHES_AT_ONCE", 2)
    monkeypatch.setattr(text_banks, "TEXTS_AT_ONCE", 5)
    records = random_records([4] * 5)
    corpus = dg.read_dialogs(write_json(tmp_path / "d.json", records))
    assert_same_scores_and_gradients(untrained(dropout=0), corpus, random_features(records))


@pytest.mark.real_data
def test_at_the_papers_size_on_real_dialogs(real_data):
    corpus = dg.read_dialogs(real_data / "official/val.json.gz")
    features = dg.open_features(real_data / "official/blip_val.h5")
    torch.manual_seed(0)
    image = ImageInput(features.width)
    assert_same_scores_and_gradients(
        dg.Model(resolve("paper", dropout=0).settings, Tokenizer.fit(corpus), image).eval(), corpus[:2], features
    )
