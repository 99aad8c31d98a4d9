"""A training step must never make the host wait for a GPU. That is checked here without one."""

import numpy as np
import pytest
import torch
from msgspec.structs import asdict
from torch.overrides import TorchFunctionMode

import dialoggraph as dg
from dialoggraph.data.collate import moved
from dialoggraph.hardware import Hardware
from dialoggraph.processes import Processes
from dialoggraph.training import trainer as trainers
from dialoggraph.training.sampler import Share
from dialoggraph.workflows.training.configuration import resolve
from tests.samples import TINY, objective_of, random_features, random_records, untrained, write_json

RECORDS = random_records([2, 5, 3])
SHARE = Share(np.arange(3), np.arange(3), 0, 0)
GRAPH_MODELS = [(name, "answer") for name in dg.Model.presets]
GRAPH_MODELS += [(name, "answer") for name in ("san", "hiecoatt", "amem", "hciae", "sf", "sca")]
GRAPH_MODELS += [("plus", "question"), ("plus", "guess"), ("pretrained", "guess")]


@pytest.fixture
def objective(tmp_path, request):
    def make(preset, task):
        encoder = {}
        if preset == "pretrained":
            encoder = {"pretrained": request.getfixturevalue("tiny_siglip" if task == "guess" else "tiny_bert")}
        corpus, recipe = dg.read_dialogs(write_json(tmp_path / "d.json", RECORDS)), resolve(preset, task=task).recipe
        return objective_of(untrained(preset, task=task, **encoder), corpus, random_features(RECORDS), **asdict(recipe))

    return make


@pytest.mark.parametrize(("preset", "task"), GRAPH_MODELS)
def test_a_step_runs_on_a_device_whose_values_cannot_be_read(objective, preset, task, monkeypatch):
    """Meta tensors have no values, and do not mix with the CPU's."""
    autocast = torch.autocast
    monkeypatch.setattr(torch, "autocast", lambda device, **options: autocast("cpu", **options))
    made = objective(preset, task)
    batch = moved(made.make_batch(SHARE), torch.device("meta"))
    sum(made.to("meta").train()(batch, 1).values()).backward()
    assert all(parameter.grad.is_meta for parameter in made.parameters() if parameter.requires_grad)


class Reads(TorchFunctionMode):
    """Says that no tensor is on a CPU, where reading costs nothing and some shortcuts do it."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in ("item", "tolist", "numpy", "cpu", "__bool__", "__int__", "__float__", "__index__"):
            self.names.append(function.__name__)
        if function == torch.Tensor.is_cpu.__get__:
            return False
        return function(*args, **(kwargs or {}))


def test_the_trainers_own_part_reads_no_value(objective, tmp_path):
    made, plan = objective("paper", "answer"), resolve("plus")
    trainer = trainers.Trainer(made, plan.recipe, plan.run, Hardware.choose("cpu"), Processes(), tmp_path)
    batch = made.make_batch(SHARE)
    with Reads() as reads:
        trainer.step(iter([batch]))
    assert (reads.names, trainer.progress.step) == ([], 1)


def test_reading_the_losses_late_changes_nothing(scenes, tmp_path, monkeypatch):
    def run(name):
        dg.train(scenes / "train.json", tmp_path / name, device="cpu", **TINY)
        losses = (tmp_path / name / "metrics.csv").read_text().splitlines()[-1].split(",")[4:]
        return losses, (tmp_path / name / "model.safetensors").read_bytes()

    at_once = run("a")
    monkeypatch.setitem(trainers.STEPS_UNREAD, "cpu", 3)
    assert run("b") == at_once
