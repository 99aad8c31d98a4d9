"""Nothing is lost, however a run ends."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import yaml

import dialoggraph as dg
from dialoggraph.data.io.tensor_files import read_tensors
from dialoggraph.training.trainer import Trainer
from tests.samples import TINY

RUN = TINY | {"negative_share": 0.5, "dropout": 0.3, "word_dropout": 0.2, "precision": "fp32", "device": "cpu"}


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def train(scenes):
    return lambda out, **more: dg.train(scenes / "train.json", out, features=scenes / "train.h5", **RUN | more)


@pytest.fixture(scope="module")
def unbroken(train, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    train(out)
    return out


def assert_same_run(out, reference):
    assert (out / "model.safetensors").read_bytes() == (reference / "model.safetensors").read_bytes()
    pd.testing.assert_frame_equal(
        *(pd.read_csv(run / "metrics.csv").drop(columns="seconds") for run in (out, reference))
    )
    assert sorted(path.name for path in out.iterdir()) == sorted(path.name for path in reference.iterdir())


def before_step(monkeypatch, number, action):
    step = Trainer.step

    def patched(self, batches):
        if self.progress.step == number:
            action()
        return step(self, batches)

    monkeypatch.setattr(Trainer, "step", patched)


@pytest.mark.parametrize("rename", range(13))
def test_dying_before_any_rename_changes_nothing(train, unbroken, tmp_path, monkeypatch, rename):
    """A run makes 13 renames, and only they change what a later process sees."""
    replace, done = Path.replace, []

    def dying(self, target):
        if len(done) == rename:
            raise Killed
        done.append(target)
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Path, "replace", dying)
        train(tmp_path)
    train(tmp_path, resume=True)
    assert_same_run(tmp_path, unbroken)


def test_stopping_at_max_steps_and_going_on_with_workers(train, unbroken, tmp_path):
    train(tmp_path, max_steps=3)
    assert pd.read_csv(tmp_path / "metrics.csv").step.tolist() == [3]
    train(tmp_path, resume=True, workers=2)
    assert_same_run(tmp_path, unbroken)


def test_a_finished_run_can_be_given_more_epochs(train, tmp_path):
    train(tmp_path, epochs=1)
    train(tmp_path, resume=True)
    assert pd.read_csv(tmp_path / "metrics.csv").step.tolist() == [5, 10]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_the_step_in_hand(train, unbroken, tmp_path, monkeypatch, caplog, number):
    handler = signal.getsignal(number)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        before_step(patch, 6, lambda: signal.raise_signal(number))
        train(tmp_path)
    assert "Saved at step 7" in caplog.text
    assert signal.getsignal(number) is handler
    train(tmp_path, resume=True)
    assert_same_run(tmp_path, unbroken)


def test_a_full_disk_leaves_the_last_checkpoint_whole(train, unbroken, tmp_path, monkeypatch):
    train(tmp_path, max_steps=2)
    checkpoint = (tmp_path / "checkpoint.safetensors").read_bytes()

    def half_written(self, content):
        with self.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space left.*checkpoint"):
        patch.setattr(Path, "write_bytes", half_written)
        train(tmp_path, resume=True)
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == checkpoint
    train(tmp_path, resume=True)
    assert_same_run(tmp_path, unbroken)


def test_a_killed_process_resumes_to_the_same_weights(scenes, train, tmp_path):
    config, out = tmp_path / "config.yaml", tmp_path / "killed"
    settings = {name: value for name, value in RUN.items() if name not in ("small", "precision", "device")}
    config.write_text(yaml.safe_dump(settings | {"epochs": 6, "checkpoint_minutes": 0}))
    flags = ["--dialogs", scenes / "train.json", "--features", scenes / "train.h5", "--config", config, "--out", out]
    command = [
        sys.executable,
        "-m",
        "dialoggraph",
        "train",
        "--small",
        "--precision",
        "fp32",
        "--device",
        "cpu",
        *flags,
    ]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (out / "learning_curve.png").exists():
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    train(out, epochs=6, resume=True)
    train(tmp_path / "unbroken", epochs=6)
    assert_same_run(out, tmp_path / "unbroken")


def test_a_run_keeps_its_sizes_when_its_preset_gets_others(scenes, tmp_path):
    earlier = {"word_size": 6, "hidden_size": 10, "layers": 2, "dropout": 0.1, "word_dropout": 0.0, "epochs": 1}
    dialogs, out = scenes / "train.json", tmp_path / "resumed"
    dg.train(dialogs, out, max_steps=1, **earlier)
    dg.train(dialogs, out, max_steps=2, resume=True)
    dg.train(dialogs, tmp_path / "unbroken", max_steps=2, **earlier)
    assert (out / "model.safetensors").read_bytes() == (tmp_path / "unbroken" / "model.safetensors").read_bytes()
    with pytest.raises(dg.InputError, match="the run was started with 6, not 128"):
        dg.train(dialogs, out, small=True, resume=True)


def test_a_run_is_never_overwritten_unasked(train, unbroken, tmp_path):
    train(tmp_path, max_steps=1)
    (tmp_path / "notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(dg.InputError, match="already holds a run"):
        train(tmp_path)
    with pytest.raises(dg.InputError, match="seed: the run was started with 0, not 1"):
        train(tmp_path, resume=True, seed=1)
    with pytest.raises(dg.InputError, match="the model to start from"):
        train(tmp_path, init=tmp_path, overwrite=True)
    with pytest.raises(dg.InputError, match="no such file"):
        dg.train(tmp_path / "absent.json", tmp_path, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

    (tmp_path / "checkpoint.safetensors").unlink()
    with pytest.raises(dg.InputError, match=r"no checkpoint\.safetensors to resume"):
        train(tmp_path, resume=True)
    train(tmp_path, overwrite=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert (tmp_path / "model.safetensors").read_bytes() == (unbroken / "model.safetensors").read_bytes()


def test_resuming_refuses_other_data_and_a_damaged_checkpoint(scenes, train, tmp_path):
    train(tmp_path, max_steps=1)
    with pytest.raises(dg.InputError, match="started on other dialogs"):
        dg.train(scenes / "val.json", tmp_path, features=scenes / "val.h5", resume=True, **RUN)
    checkpoint = tmp_path / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    with pytest.raises(dg.InputError, match=r"checkpoint\.safetensors: it is cut off"):
        train(tmp_path, resume=True)


def test_divergence_stops_the_run_and_keeps_finite_weights(train, tmp_path):
    with pytest.raises(dg.TrainingError, match=r"became (nan|inf) at step \d+: training diverged.*learning_rate"):
        train(tmp_path, learning_rate=1e30)
    tensors = read_tensors(tmp_path / "checkpoint.safetensors")
    assert all(tensor.isfinite().all() for tensor in tensors.values())
