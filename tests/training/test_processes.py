"""A step is the same however many processes and passes share it."""

import json
from pathlib import Path

import pandas as pd
import pytest
import torch

import dialoggraph as dg
from dialoggraph.data.io.tensor_files import read_tensors
from tests.launching import torchrun
from tests.samples import TINY

SETTINGS = TINY | {"dropout": 0, "word_dropout": 0, "clip_norm": None, "precision": "fp32", "device": "cpu"}
# The runs must start from the same weights. That start rounds by the number of threads, which torchrun sets to 1.
SETTINGS |= {"cooccurrence_start": False}


def gradients(run):
    """After one step, Adam's first moment is a tenth of the gradient."""
    tensors = read_tensors(run / "checkpoint.safetensors")
    found = {name: 10 * tensor for name, tensor in tensors.items() if name.endswith("/exp_avg")}
    assert max(tensor.abs().max() for tensor in found.values()) > 0.01
    return found


def train(scenes, out, **more):
    dg.train(scenes / "train.json", out, features=scenes / "train.h5", **SETTINGS | more)
    return out


@pytest.fixture(scope="module")
def launched(scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp("torchrun")
    torchrun(Path(__file__).with_name("two_processes.py"), scenes, out, json.dumps(SETTINGS))
    return out


@pytest.mark.parametrize("passes", [3, 11])
def test_accumulated_gradients_equal_those_of_one_pass(scenes, tmp_path, passes):
    whole, split = (train(scenes, tmp_path / str(n), max_steps=1, accumulate=n) for n in (1, passes))
    torch.testing.assert_close(gradients(split), gradients(whole), atol=1e-6, rtol=1e-4)


def test_two_processes_have_the_gradients_of_one(scenes, launched, tmp_path):
    alone = train(scenes, tmp_path, max_steps=1)
    torch.testing.assert_close(gradients(launched / "step"), gradients(alone), atol=1e-6, rtol=1e-4)


def test_an_epoch_whose_last_batch_leaves_a_process_idle(scenes, launched, tmp_path):
    val = {"val_dialogs": scenes / "val.json", "val_features": scenes / "val.h5"}
    alone = train(scenes, tmp_path, epochs=1, batch_size=18, **val)
    tables = (pd.read_csv(run / "metrics.csv")[["step", "loss", "val_mrr"]] for run in (launched / "epoch", alone))
    pd.testing.assert_frame_equal(*tables, rtol=1e-3)


def test_the_connection_is_closed_before_python_shuts_down(launched):
    assert [(launched / f"{rank}.connected").read_text() for rank in range(2)] == ["False", "False"]


def test_evaluation_counts_each_round_once(scenes, launched):
    first, second = (json.loads((launched / f"{rank}.json").read_text()) for rank in range(2))
    assert first["seen"] and second["seen"]
    assert sorted(first["seen"] + second["seen"]) == [[image, t] for image in range(37, 50) for t in range(10)]
    alone = dg.evaluate(lambda dialog, question, candidates: list(map(len, candidates)), scenes / "val.json")
    assert first["metrics"] == second["metrics"] == alone.metrics
