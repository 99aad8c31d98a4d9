import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def example(name):
        monkeypatch.setattr(sys, "argv", [name, str(tmp_path)])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")

    return example


def test_learned_edges_fill_in_sensors_better_than_constant_ones(run):
    errors = run("layer")["errors"]
    assert errors["learned"] < 0.25 * errors["constant"]


def test_round_as_data(run):
    names = run("round_as_data")
    assert names["rounds"][2].observed.tolist() == [True, True, True, False]
    assert names["graph"].x.shape == (130, 32)


def test_own_dialogs(run, tmp_path):
    assert run("own_dialogs")["result"].best == "yes"
    assert (tmp_path / "structure.png").exists()


def test_next_question(run):
    assert run("next_question")["result"].best == "what color are they"


def test_outside_model(run):
    names = run("outside_model")
    assert names["a"]["r1"] > names["b"]["r1"]
