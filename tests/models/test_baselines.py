"""What is particular to the rival systems. The contract tests cover the rest."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import dialoggraph as dg
from tests.samples import TINY, random_features, random_records, untrained, whole_batch

PRESETS = "san", "hiecoatt", "amem", "hciae", "sf", "sca"


@pytest.mark.parametrize("preset", PRESETS)
def test_every_parameter_gets_a_gradient(preset):
    records, model = random_records([2, 11]), untrained(preset).train()
    batch = whole_batch(model, dg.read_dialogs(records), random_features(records))
    F.cross_entropy(model.outputs(batch).scores, batch.graphs.y).backward()
    assert [name for name, weights in model.named_parameters() if weights.grad is None or not weights.grad.any()] == []


@pytest.mark.parametrize("preset", PRESETS)
def test_a_resumed_run_ends_as_an_unbroken_one(preset, scenes, tmp_path):
    options = {"features": scenes / "train.h5", "preset": preset, "device": "cpu", **TINY, "epochs": 1}
    whole = dg.train(scenes / "train.json", tmp_path / "whole", **options)
    dg.train(scenes / "train.json", tmp_path / "parts", max_steps=2, **options)
    resumed = dg.train(scenes / "train.json", tmp_path / "parts", resume=True, **options)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_sf_reads_the_caption_and_the_last_nine_rounds():
    model, history = untrained("sf", images=False, hidden_size=64), [("is it red", "no")] * 11

    def moved_by(caption="a dog", changed=None):
        rounds = [("is there a cat", "yes") if number == changed else pair for number, pair in enumerate(history)]
        dialogs = dg.Dialog("a dog", history), dg.Dialog(caption, rounds)
        before, after = (model.answer(dialog, "is it big", ["yes", "no"]).probabilities for dialog in dialogs)
        return not np.allclose(before, after, rtol=0, atol=1e-7)

    assert [moved_by(changed=number) for number in range(11)] == [False] * 2 + [True] * 9
    assert moved_by(caption="two men")


def test_hciae_pools_a_candidates_words_by_attention():
    model, corpus = untrained("hciae", images=False), dg.read_dialogs(random_records([3]))
    texts = model.text_encoder(whole_batch(model, corpus, None).texts)
    for row, pooled in enumerate(model.candidate_vectors(texts)):
        tokens = texts.table.tokens[row]
        states = model.text_encoder.lstm(model.text_encoder.embedding(tokens[tokens > 0]))[0]
        torch.testing.assert_close(pooled, (model.word_logit(states).softmax(dim=0) * states).sum(dim=0))
