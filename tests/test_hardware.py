"""The choice of a device. GPUs are mocked."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch

import dialoggraph as dg
from dialoggraph.hardware import Hardware, derived_seed

BUILT = ["sm_75", "sm_80", "sm_90a", "sm_100"]


@pytest.fixture
def gpus(monkeypatch):
    machine = SimpleNamespace(cards=[], built=BUILT, current=0, seeds={})

    def capability(device):
        return machine.cards[machine.current if device.index is None else device.index]

    @contextmanager
    def device_index(index):
        before = machine.current
        machine.current = before if index is None else index
        yield
        machine.current = before

    monkeypatch.setattr(torch, "empty", lambda size, device: None)
    monkeypatch.setattr(torch.accelerator, "device_index", device_index)
    for name, function in {
        "is_available": lambda: True,
        "device_count": lambda: len(machine.cards),
        "current_device": lambda: machine.current,
        "get_arch_list": lambda: machine.built,
        "get_device_capability": capability,
        "get_device_name": lambda device: "GTX 1080",
        "manual_seed": lambda seed: machine.seeds.update({machine.current: seed}),
    }.items():
        monkeypatch.setattr(torch.cuda, name, function)
    return machine


@pytest.mark.parametrize(
    ("cards", "built", "chosen"),
    [
        ([(8, 9)], BUILT, "cuda"),
        ([(10, 3), (9, 0)], BUILT, "cuda"),
        ([(6, 1)], BUILT, "cpu"),
        ([(7, 0)], BUILT, "cpu"),
        ([(12, 0)], BUILT, "cpu"),
        ([(12, 0)], [*BUILT, "compute_100"], "cuda"),
        ([(6, 1), (9, 0)], BUILT, "cuda:1"),
        ([(9, 4)], ["gfx942"], "cuda"),
    ],
)
def test_auto_takes_a_card_that_torch_was_built_for(gpus, cards, built, chosen):
    gpus.cards = cards
    gpus.built = built
    assert str(Hardware.choose().device) == chosen


def test_auto_keeps_to_the_current_card(gpus):
    gpus.cards = [(8, 0), (7, 5)]
    gpus.current = 1
    assert Hardware.choose() == Hardware(torch.device("cuda"), bf16=False)


def test_a_card_that_torch_cannot_run_is_refused_by_name(gpus):
    gpus.cards = [(6, 1)]
    with pytest.raises(dg.InputError, match="not built for the GTX 1080"):
        Hardware.choose("cuda")


def test_the_second_card_seeds_only_itself(gpus):
    gpus.cards = [(8, 0), (8, 0)]
    before = torch.get_rng_state()
    Hardware.choose("cuda:1").seed(3, 4)
    assert gpus.seeds == {1: derived_seed(3, 4)}
    assert gpus.current == 0
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("name", ["meta", "meta:0", "gpu", "", "cuda:99", "xla", "hip", "ipu", "lazy", "vulkan", None])
def test_a_useless_device_is_refused(name):
    with pytest.raises(dg.InputError, match="cannot be used"):
        Hardware.choose(name)
