"""No run harms another, or a file that is not a run's."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import dialoggraph as dg
from dialoggraph.training.trainer import Trainer
from tests.samples import TINY, random_records, untrained, write_json

RECORDS = random_records([3, 4, 2, 5] * 3)
IMAGES = dict(enumerate(np.random.default_rng(0).normal(size=(12, 6)), 100))


@pytest.fixture
def train(tmp_path):
    given = {"dialogs": write_json(tmp_path / "d.json", RECORDS), "out": tmp_path / "run", "features": IMAGES}
    return lambda **more: dg.train(**given | TINY | more)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_old_run_stays_until_its_replacement_has_finished(train, tmp_path, monkeypatch):
    train(val_dialogs=tmp_path / "d.json")
    before = contents(tmp_path / "run")
    with pytest.raises(dg.TrainingError):
        train(overwrite=True, learning_rate=1e30)
    assert contents(tmp_path / "run") == before

    step = Trainer.step
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", lambda *given: (signal.raise_signal(signal.SIGTERM), step(*given)))
        train(overwrite=True, seed=1)
    assert before.items() <= contents(tmp_path / "run").items()
    train(resume=True, seed=1)
    train(out=tmp_path / "fresh", seed=1)
    assert sorted(path.name for path in (tmp_path / "run").iterdir()) == sorted(map(str, contents(tmp_path / "fresh")))
    assert (tmp_path / "run/model.safetensors").read_bytes() == (tmp_path / "fresh/model.safetensors").read_bytes()


@pytest.mark.parametrize(
    "name", ["config.json", "tokenizer.json", "metrics.csv", "learning_curve.png", "best/config.json"]
)
def test_a_file_that_is_not_a_runs_survives_overwrite(train, tmp_path, name):
    (file := tmp_path / "run" / name).parent.mkdir(parents=True)
    file.write_text('{"mine": 1}')
    with pytest.raises(dg.InputError, match="would be lost"):
        train(overwrite=True)
    assert list(contents(tmp_path / "run").values()) == [b'{"mine": 1}']


def test_a_replacement_brings_all_the_files_that_its_model_writes(train, tmp_path, monkeypatch):
    train(max_steps=1)
    write = dg.Model.write
    monkeypatch.setattr(dg.Model, "write", lambda model, path: (write(model, path), (path / "own.json").touch()))
    train(max_steps=1, overwrite=True)
    assert [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("own.json")] == ["run/own.json"]


def test_a_run_that_is_named_like_a_part_of_one_survives_overwrite(train, tmp_path):
    train(out=tmp_path / "run/best", max_steps=1)
    with pytest.raises(dg.InputError, match="its best would be lost"):
        train(overwrite=True)


def test_the_demo_keeps_files_that_are_not_its_own(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/train.json").write_text("mine")
    with pytest.raises(dg.InputError, match="not a demo's"):
        dg.demo(tmp_path, overwrite=True)
    assert list(contents(tmp_path).values()) == [b"mine"]


def test_save_replaces_only_the_models_own_folder(train, tmp_path):
    model = train()
    model.save(tmp_path / "run")
    dg.load(tmp_path / "run").save(tmp_path / "run")
    with pytest.raises(dg.InputError, match="already holds another model"):
        untrained().save(tmp_path / "run")
    untrained().save(tmp_path / "run", overwrite=True)
    assert dg.load(tmp_path / "run").name == "paper"
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(dg.InputError, match="would be lost"):
        model.save(tmp_path, overwrite=True)


def test_a_folder_in_use_is_refused(train, tmp_path, monkeypatch):
    step, refusals = Trainer.step, []

    def intruding(*given):
        for second in (lambda: train(resume=True), lambda: untrained().save(tmp_path / "run", overwrite=True)):
            with pytest.raises(dg.InputError, match="another run is writing") as refusal:
                second()
            refusals.append(refusal)
        step(*given)

    monkeypatch.setattr(Trainer, "step", intruding)
    train(max_steps=1)
    assert len(refusals) == 2


@pytest.mark.parametrize("other", ["features", "candidates", "dense labels", "validation dialogs"])
def test_resuming_refuses_other_inputs(train, tmp_path, other):
    def dense(name, relevance):
        return write_json(tmp_path / name, [{"image_id": 100, "round_id": 1, "relevance": relevance}])

    records = json.loads(json.dumps(RECORDS))
    entry = records[0]["dialog"][0]
    entry["options"][entry["gt_index"] - 1] = "an okapi"
    first = {"dense": dense("a.json", [1, 0, 0, 1, 0]), "val_dialogs": write_json(tmp_path / "v.json", RECORDS[:4])}
    changed = {
        "features": {"features": IMAGES | {100: IMAGES[101]}},
        "candidates": {"dialogs": write_json(tmp_path / "other.json", records)},
        "dense labels": {"dense": dense("b.json", [1, 0, 1, 0, 0])},
        "validation dialogs": {"val_dialogs": write_json(tmp_path / "w.json", RECORDS[4:])},
    }
    train(max_steps=1, **first)
    with pytest.raises(dg.InputError, match=f"started with other {other}"):
        train(resume=True, **first | changed[other])


def test_bad_validation_features_are_refused_before_training(train, tmp_path):
    with pytest.raises(dg.InputError, match="NaN"):
        train(val_dialogs=tmp_path / "d.json", val_features=IMAGES | {105: np.full(6, np.nan)})
    assert not (tmp_path / "run").exists()


def test_the_best_epoch_is_kept_and_a_failing_validation_loses_nothing(train, tmp_path, monkeypatch):
    def run(figures, **more):
        monkeypatch.setattr("dialoggraph.workflows.train.validation_for", lambda *_: lambda: {"mrr": figures.pop(0)})
        return train(val_dialogs=tmp_path / "d.json", epochs=3, **more)

    with pytest.raises(IndexError):
        run([0.1])
    second = (tmp_path / "run/model.safetensors").read_bytes()
    run([0.5, 0.2], resume=True)
    assert pd.read_csv(tmp_path / "run/metrics.csv").val_mrr.tolist() == [0.1, 0.5, 0.2]
    assert (tmp_path / "run/best/model.safetensors").read_bytes() == second
    assert (tmp_path / "run/model.safetensors").read_bytes() != second


@pytest.mark.skipif(sys.platform != "linux", reason="it signals a process group")
def test_sigterm_to_the_whole_group_saves_and_ends(tmp_path):
    (tmp_path / "c.yaml").write_text("word_size: 8\nhidden_size: 8\nepochs: 10000\nworkers: 2\nbatch_size: 1")
    flags = ["--dialogs", write_json(tmp_path / "d.json", RECORDS * 3), "--config", tmp_path / "c.yaml"]
    command = [sys.executable, "-m", "dialoggraph", "train", *flags, "--out", tmp_path / "run"]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (tmp_path / "run/learning_curve.png").exists():
            time.sleep(0.02)
        time.sleep(0.2)
        os.killpg(process.pid, signal.SIGTERM)
        messages = process.communicate(timeout=120)[1]
    assert process.returncode == 130
    assert "Saved at step" in messages
    assert "Traceback" not in messages
