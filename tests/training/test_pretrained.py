import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import dialoggraph as dg
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from dialoggraph.training.sampler import Share
from tests.samples import TINY, WORDS, objective_of, random_records, untrained, whole_batch, write_json

ASK = dg.Dialog("a dog"), "is it big", ["an okapi", "a okapi", "a gnu"]


@pytest.fixture
def corpus(tmp_path):
    return dg.read_dialogs(write_json(tmp_path / "d.json", random_records([3, 1, 4], longest=30)))


def test_cached_vectors_give_the_encoders_scores_and_are_computed_once(tiny_bert, corpus, monkeypatch):
    monkeypatch.setattr("dialoggraph.nn.text.sentence_cache.CACHED_FROM_TEXTS", 1)
    model = untrained("pretrained", images=False, pretrained=tiny_bert)
    expected = model(whole_batch(model, corpus, None)).scores
    for _ in range(2):
        objective = objective_of(model, corpus)
        monkeypatch.setattr(SentenceEncoder, "forward", None)
        batch = objective.make_batch(Share(np.arange(3), np.arange(3), 0, 0))
        torch.testing.assert_close(model(batch.rounds).scores, expected, atol=5e-3, rtol=0)


def test_the_encoder_tells_apart_words_that_the_vocabulary_lacks(tiny_bert):
    plain = untrained("plus", images=False).answer(*ASK).probabilities
    knowing = untrained("pretrained", images=False, pretrained=tiny_bert).answer(*ASK).probabilities
    assert plain[1] == plain[2]
    assert knowing[1] != knowing[2]


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_run_resumes_and_only_a_tuned_encoder_is_copied(tiny_bert, corpus, tmp_path, fine_tune):
    source = shutil.copytree(tiny_bert, tmp_path / "bert")
    settings = TINY | {"preset": "pretrained", "pretrained": str(source), "fine_tune": fine_tune, "device": "cpu"}
    model = dg.train(corpus, tmp_path / "whole", **settings)
    dg.train(corpus, tmp_path / "parts", max_steps=1, **settings)
    dg.train(corpus, tmp_path / "parts", resume=True, **settings)
    start = SentenceEncoder.pretrained(tiny_bert, False).eval()
    if fine_tune:
        shutil.rmtree(source)
    for file in ("model.safetensors", "checkpoint.safetensors"):
        assert any(".transformer." in name for name in load_file(tmp_path / "parts" / file)) == fine_tune
    loaded = dg.load(tmp_path / "parts", device="cpu")
    np.testing.assert_array_equal(loaded.answer(*ASK).probabilities, model.answer(*ASK).probabilities)
    assert torch.equal(loaded.text_encoder.sentence_encoder(["a dog"]), start(["a dog"])) != fine_tune


def test_a_missing_encoder_is_named(tmp_path):
    with pytest.raises(dg.InputError, match=r"it has no config.json"):
        untrained("pretrained", pretrained=str(tmp_path))


@pytest.mark.pretrained
def test_minilm_puts_like_answers_close_whatever_the_batch():
    encoder = untrained("pretrained").text_encoder.sentence_encoder
    texts = ["it is a small puppy on the grass", "a dog", "the sky is cloudy"]
    vectors = encoder(texts)
    torch.testing.assert_close(vectors[1], encoder(texts[1:2])[0], atol=1e-4, rtol=0)
    assert torch.cosine_similarity(vectors[0], vectors[1], dim=0) > torch.cosine_similarity(*vectors[1:], dim=0) + 0.2


def test_words_that_the_encoder_takes_for_one_start_with_one_embedding(tiny_bert):
    encoder, words = (
        untrained("pretrained", pretrained=tiny_bert, word_size=4).text_encoder,
        [*WORDS[:12], "yak", "emu"],
    )
    encoder.start_embeddings(words)
    started = encoder.embedding.weight[2:]
    torch.testing.assert_close(started[-1], started[-2], atol=1e-4, rtol=0)
    torch.testing.assert_close(started.T.cov(correction=0), torch.eye(4), atol=0.05, rtol=0)
