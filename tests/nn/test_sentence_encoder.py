import copy
import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import dialoggraph as dg
from dialoggraph.data.vector_cache import VectorCache
from dialoggraph.nn.kernels.int8_linear import Int8Linear
from dialoggraph.nn.text import sentence_cache
from dialoggraph.nn.text.sentence_encoder import SentenceEncoder
from tests.samples import WORDS

TEXTS = [f"{first} {second}" for first in WORDS[:10] for second in WORDS[:10]]


@pytest.fixture
def bert(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.setenv("DIALOGGRAPH_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(tiny_bert, tmp_path / "bert")


def rewrite_weights(folder, change):
    weights = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    save_file(change(weights), folder / "model.safetensors")


def test_missing_weights_are_refused(bert):
    rewrite_weights(bert, lambda weights: {name: w for name, w in weights.items() if "attention" not in name})
    with pytest.raises(dg.InputError, match="weights are missing"):
        SentenceEncoder.pretrained(str(bert), False)


@pytest.mark.parametrize("fine_tune", [False, True])
def test_no_kernel_that_a_folder_names_is_used(bert, tmp_path, fine_tune):
    SentenceEncoder.pretrained(str(bert), True).describe_in(tmp_path / "stored")
    file = (tmp_path / "stored" if fine_tune else bert) / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"attn_implementation": "somebody/kernel"}))
    if fine_tune:
        encoder = SentenceEncoder.described_in(file.parent, True)
    else:
        encoder = SentenceEncoder.pretrained(str(bert), False)
    assert encoder.transformer.config._attn_implementation == "sdpa"


def test_a_changed_backbone_is_refused_but_a_stored_copy_is_kept(bert, tmp_path):
    first = SentenceEncoder.pretrained(str(bert), False).eval()
    expected = first(TEXTS[:3])
    first.describe_in(tmp_path)
    with_copy = copy.deepcopy(SentenceEncoder.pretrained(str(bert), True).state_dict())
    rewrite_weights(bert, lambda weights: {name: tensor * 2 for name, tensor in weights.items()})
    with pytest.raises(dg.InputError, match="not those that the model was trained with"):
        SentenceEncoder.described_in(tmp_path, False)
    second = SentenceEncoder.pretrained(str(bert), False).eval()
    with pytest.raises(dg.InputError, match="not those that the model was trained with"):
        second.load_state_dict(first.state_dict())
    second.load_state_dict(with_copy)
    assert torch.equal(second(TEXTS[:3]), expected)
    assert second.state_dict().keys() == with_copy.keys()


def test_an_interrupted_encoding_goes_on_and_only_new_texts_are_encoded(bert, monkeypatch):
    encoder = SentenceEncoder.pretrained(str(bert), False).eval()
    expected = encoder([*TEXTS, "okapi"]).numpy()
    seen = []

    def count(_, inputs):
        if len(seen) == 40 and stops:
            raise KeyboardInterrupt
        seen.extend(inputs[0])

    encoder.register_forward_pre_hook(count)
    monkeypatch.setattr(sentence_cache, "TEXTS_AT_ONCE", 20)
    stops = True
    with pytest.raises(KeyboardInterrupt):
        sentence_cache.encode_texts(encoder, TEXTS)
    stops = False
    np.testing.assert_allclose(sentence_cache.encode_texts(encoder, [*TEXTS, "okapi"]), expected, atol=2e-3)
    assert seen == [*TEXTS, "okapi"]


def test_a_damaged_or_unwritable_cache_is_passed_over(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("DIALOGGRAPH_CACHE", str(tmp_path))
    cache = VectorCache("test", 2)
    cache.path.write_bytes(b"not a database" * 100)
    assert not cache.read([b"a"])[1].any()
    cache.write([b"a"], np.ones((1, 2)))
    assert cache.read([b"b", b"a", b"a"])[0].tolist() == [[0, 0], [1, 1], [1, 1]]
    monkeypatch.setenv("DIALOGGRAPH_CACHE", str(cache.path))
    blocked = VectorCache("test", 2)
    blocked.write([b"a"], np.ones((1, 2)))
    assert not blocked.read([b"a"])[1].any()
    assert caplog.text.count("Could not use the cache") == 2


@given(st.integers(1, 9), st.integers(16, 70), st.integers(1, 20), st.booleans())
def test_int8_rows_are_near_the_exact_ones_whatever_else_is_in_the_batch(rows, inputs, outputs, bias):
    torch.manual_seed(rows)
    exact = torch.nn.Linear(inputs, outputs, bias).requires_grad_(False)
    rounded = Int8Linear(exact)
    x = torch.randn(rows, inputs) * torch.logspace(-2, 2, rows).unsqueeze(1)
    assert ((rounded(x) - exact(x)).abs() <= 0.02 * x.abs().amax(dim=1, keepdim=True)).all()
    torch.testing.assert_close(copy.deepcopy(rounded)(x[:1]), rounded(x)[:1])


def test_int8_does_not_overflow_on_the_largest_values():
    exact = torch.nn.Linear(256, 4, bias=False).requires_grad_(False)
    exact.weight.fill_(1)
    torch.testing.assert_close(Int8Linear(exact)(torch.ones(2, 256)), torch.full((2, 4), 256.0))


@pytest.mark.pretrained
def test_siglip_in_int8_agrees_with_the_plain_tower():
    encoder = SentenceEncoder.pretrained("google/siglip-base-patch16-224", False).eval()
    texts = ["a brown dog asleep on a sofa", "is it raining no", "two red kites above a windy beach"]
    exact = encoder(texts)
    encoder.use_int8()
    assert torch.cosine_similarity(encoder(texts), exact).min() > 0.995
