"""What earlier releases stored must open whole. These files are never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dialoggraph as dg
from tests.stored.scoring import scores, train

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "expected.json").read_text())
RUNS = json.loads((STORED / "v1/interrupted/runs.json").read_text())
DIALOG = dg.Dialog("A dog isn't on 2 buses", [("Is the dog big?", "yes, it's big"), ("any cats", "no")])
IMAGE = np.sin(np.arange(18)).reshape(3, 6)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_model_gives_the_same_probabilities(name):
    result = dg.load(STORED / name, device="cpu").answer(DIALOG, "is it red", ["yes", "no dog", "two"], IMAGE)
    np.testing.assert_allclose(result.probabilities, EXPECTED[name], atol=1e-5)


def test_a_stored_checkpoint_resumes(tmp_path, caplog):
    caplog.set_level("INFO", "dialoggraph")
    out = shutil.copytree(STORED / "v1/plus", tmp_path / "run")
    settings = json.loads((STORED / "v1/settings.json").read_text())
    features = dict.fromkeys(range(100, 104), IMAGE)
    dg.train(STORED / "v1/dialogs.json", out, features=features, resume=True, **settings)
    assert "Resuming at step 3 of 4" in caplog.text
    assert pd.read_csv(out / "metrics.csv").step.tolist() == [2, 4]


@pytest.mark.parametrize("name", RUNS)
def test_every_kind_scores_the_same_and_survives_saving(name, tmp_path):
    task = RUNS[name]["arguments"].get("task")
    model = dg.load(STORED / "v1/interrupted" / name, device="cpu")
    np.testing.assert_allclose(scores(model, task), RUNS[name]["stopped"], atol=1e-5)
    model.save(tmp_path / "copy")
    assert scores(dg.load(tmp_path / "copy", device="cpu"), task) == scores(model, task)


def test_a_games_answerer_scores_the_same():
    answerer = dg.load(STORED / "v1/interrupted/game/answerer", device="cpu")
    np.testing.assert_allclose(scores(answerer, "answer"), RUNS["game"]["answerer"], atol=1e-5)


@pytest.mark.parametrize("name", RUNS)
def test_every_kind_resumes_to_the_same_result(name, tmp_path, monkeypatch):
    run, task = RUNS[name], RUNS[name]["arguments"].get("task")
    monkeypatch.chdir(shutil.copytree(STORED / "v1/interrupted", tmp_path / "runs"))
    model = train(name, run, resume=True)
    metrics = pd.read_csv(f"{name}/metrics.csv")
    assert metrics.step.tolist() == [3, 6]
    assert metrics.loss[0] == pytest.approx(run["losses"][0])
    assert scores(model, task) != pytest.approx(run["stopped"], abs=2e-4)
    if task != "game":  # sampled games are drawn in another way than they were
        assert metrics.loss[1] == pytest.approx(run["losses"][1], rel=1e-3)
        np.testing.assert_allclose(scores(model, task), run["finished"], atol=1e-4)
