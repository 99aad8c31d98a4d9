import hashlib
import json
import selectors
import shutil
import socket
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
from huggingface_hub.utils import filter_repo_objects
from safetensors.torch import load_file, save_file

from dialoggraph import hub
from dialoggraph.errors import InputError

COMMIT = "a" * 40


@pytest.fixture
def folder(tiny_bert, tmp_path):
    return Path(shutil.copytree(tiny_bert, tmp_path / "model"))


@pytest.fixture(autouse=True)
def remote(folder, tmp_path, monkeypatch):
    """A stand-in for the Hub that serves `folder` under any name, and an empty cache."""
    remote = SimpleNamespace(requests=0, online=True, snapshot=tmp_path / "hub/models--some--bert/snapshots" / COMMIT)

    def snapshot_download(name, allow_patterns, ignore_patterns, revision, dry_run=False):
        remote.requests += 1
        if not remote.online:
            raise ConnectionError("no route")
        names = list(filter_repo_objects([path.name for path in folder.iterdir()], allow_patterns=allow_patterns))
        if dry_run:
            return [SimpleNamespace(filename=name, file_size=2e6, will_download=True) for name in names]
        remote.snapshot.mkdir(parents=True, exist_ok=True)
        (remote.snapshot.parents[1] / "refs").mkdir(exist_ok=True)
        (remote.snapshot.parents[1] / "refs/main").write_text(COMMIT)
        for name in names:
            shutil.copy(folder / name, remote.snapshot)
        return str(remote.snapshot)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return remote


def configure(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def test_first_use_states_the_size_and_later_ones_make_no_request(remote, folder, caplog):
    (folder / "pytorch_model.bin").touch()
    backbone = hub.reference("some/bert")
    assert "some/bert (6 MB)" in caplog.text
    assert not (remote.snapshot / "pytorch_model.bin").exists()
    assert backbone == hub.Backbone("some/bert", COMMIT, hub.reference(str(folder)).digest)
    remote.requests = 0
    for source in ("some/bert", backbone):
        assert hub.load_model(source).config.hidden_size == 8
        assert hub.load_processor(source).tokenize("okapi") == ["okapi"]
    assert remote.requests == 0


def test_a_timeout_that_means_never_is_one_that_the_system_can_wait_for(monkeypatch):
    serve = huggingface_hub.snapshot_download
    constants = huggingface_hub.constants

    def waiting(*arguments, **options):
        ours, theirs = socket.socketpair()
        with ours, theirs, selectors.DefaultSelector() as selector:
            selector.register(ours, selectors.EVENT_WRITE)
            assert selector.select(constants.HF_HUB_ETAG_TIMEOUT) and selector.select(constants.HF_HUB_DOWNLOAD_TIMEOUT)
        return serve(*arguments, **options)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", waiting)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 10**9)
    assert hub.reference("some/bert").revision == COMMIT
    assert constants.HF_HUB_ETAG_TIMEOUT == 10**9


def test_offline_the_missing_file_is_named(remote):
    hub.model_folder("some/bert")
    (remote.snapshot / "model.safetensors").unlink()
    remote.online = False
    with pytest.raises(InputError, match=r"some/bert: this computer lacks its files \(model.safetensors\).*no route"):
        hub.load_model("some/bert")


def test_a_model_that_only_a_file_names_is_not_fetched(remote):
    with pytest.raises(InputError, match=f"hf download some/bert --revision {COMMIT}"):
        hub.load_model(hub.Backbone("some/bert", COMMIT, ""))
    with pytest.raises(InputError, match="unasked"):
        hub.load_model("some/bert", download=False)
    with pytest.raises(InputError, match="OWNER/NAME"):
        hub.load_model(hub.Backbone(hub.OWN_BACKBONES[0], "refs/pr/1", ""))
    assert remote.requests == 0


def test_changed_weights_are_noticed_and_unchanged_ones_are_not_read_again(folder, monkeypatch):
    save_file({"large": torch.zeros(2**22)}, folder / "model.safetensors")
    backbone = hub.reference(str(folder))
    read = []
    file_digest = hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda file, kind: read.append(file.name) or file_digest(file, kind))
    assert hub.model_folder(backbone) == folder
    assert read == [str(folder / "config.json")]
    save_file({"large": torch.ones(2**22)}, folder / "model.safetensors")
    with pytest.raises(InputError, match="not those that the model was trained with"):
        hub.model_folder(backbone)


def test_no_weight_is_made_up(folder):
    weights = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    del weights["pooler.dense.bias"]
    save_file(weights, folder / "model.safetensors")
    assert hub.load_model(str(folder)).pooler is None
    del weights["embeddings.word_embeddings.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"missing, such as embeddings\.word_embeddings"):
        hub.load_model(str(folder))


def test_a_tokenizer_is_not_made_up(folder):
    (folder / "vocab.txt").unlink()
    with pytest.raises(InputError, match=r"it has no tokenizer\.json"):
        hub.load_processor(str(folder))


def test_a_folder_cannot_choose_a_kernel(folder, monkeypatch):
    monkeypatch.setattr("transformers.integrations.hub_kernels.get_kernel", lambda *_, **__: pytest.fail("fetched"))
    configure(folder, attn_implementation="some/kernel", _attn_implementation="some/kernel")
    for model in (hub.load_model(str(folder)), hub.build_described(folder)):
        assert model.config._attn_implementation == "sdpa"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "own", "auto_map": {"AutoModel": "own.Model"}}, "custom code"),
        ({"quantization_config": {"quant_method": "mxfp4"}}, "quantized"),
        ({"transformers_weights": "adapter_model.bin"}, "other weights"),
    ],
)
def test_a_refused_model_costs_no_download_of_weights(remote, folder, changes, cause):
    configure(folder, **changes)
    with pytest.raises(InputError, match=cause):
        hub.load_model("some/bert")
    assert not (remote.snapshot / "model.safetensors").exists()


def test_shards_must_be_safetensors(folder):
    (folder / "model.safetensors").rename(folder / "shard.bin")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": "shard.bin"}}))
    with pytest.raises(InputError, match="must list safetensors"):
        hub.load_model(str(folder))
