"""The benchmarks, on tiny inputs."""

import pytest
import yaml

from benchmarks import dense, guesswhich, tables
from benchmarks.everything import __main__ as everything
from dialoggraph.workflows.training import configuration
from tests.samples import TINY, write_json


@pytest.mark.slow
def test_the_tables_are_made_and_a_second_run_trains_nothing_new(scenes, tmp_path, capsys):
    config = tmp_path / "tiny.yaml"
    config.write_text(yaml.safe_dump({name: TINY[name] for name in TINY if name != "small"}))
    files = {"dialogs": "train.json", "features": "train.h5", "val-dialogs": "val.json", "val-features": "val.h5"}
    flags = [*(f"--{flag}={scenes / name}" for flag, name in files.items()), f"--config={config}", f"--out={tmp_path}"]
    tables.main([*flags, "--small"])
    first, history = capsys.readouterr().out, (tmp_path / "answer/lf/seed-0/metrics.csv").read_text()
    assert all(f"| {name} | 1 |" in first for _, rows in tables.TABLES.values() for name in rows)
    tables.main([*flags, "--small"])
    assert (capsys.readouterr().out, (tmp_path / "answer/lf/seed-0/metrics.csv").read_text()) == (first, history)


def test_cross_validation_trains_on_the_other_folds_only(scenes, trained, tmp_path, capsys, caplog):
    width = len(dense.dg.read_dialogs(scenes / "val.json").answer_candidates.options[0])
    records = [{"image_id": image, "round_id": 2, "relevance": [1] * 3 + [0] * (width - 3)} for image in range(37, 50)]
    files = {
        "dialogs": scenes / "val.json",
        "features": scenes / "val.h5",
        "dense": write_json(tmp_path / "d.json", records),
    }
    dense.main([str(trained), *(f"--{flag}={path}" for flag, path in files.items()), "--folds=2", "--weights=1"])
    assert "13 annotated rounds in 13 dialogs" in capsys.readouterr().out
    assert "training on the 6 of 13" in caplog.text
    assert "training on the 7 of 13" in caplog.text


@pytest.mark.slow
def test_the_guesswhich_tables_and_figures_are_made(scenes, tiny_bert, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(configuration.GAME, "epochs", 1)
    config = tmp_path / "tiny.yaml"
    config.write_text(yaml.safe_dump({name: TINY[name] for name in TINY if name != "small"} | {"epochs": 1}))
    captions = write_json(tmp_path / "vague.json", dict.fromkeys(range(50), "shapes"))
    files = {"dialogs": "train.json", "features": "train.h5", "val-dialogs": "val.json", "val-features": "val.h5"}
    flags = [*(f"--{flag}={scenes / name}" for flag, name in files.items()), f"--config={config}", f"--out={tmp_path}"]
    guesswhich.main(
        [*flags, "--small", "--slice=:8", "--val-slice=:2", f"--captions={captions}", f"--sentence-encoder={tiny_bert}"]
    )
    text = capsys.readouterr().out
    assert all(f"| {label} |" in text for label in (*guesswhich.PLAYERS, *guesswhich.ABLATIONS, "given", "people"))
    assert {"figure3.png", "figure4.png", "density.png"} <= {file.name for file in tmp_path.iterdir()}


@pytest.mark.slow
def test_a_feature_is_timed_through_both_interfaces_against_its_limit(capsys):
    everything.main(["--only", "^reading$"])
    name, *cells = capsys.readouterr().out.splitlines()[-1].strip("| ").split(" | ")
    assert (name, len(cells)) == ("reading", len(everything.HEADER) - 1)
    assert all(float(cell.removesuffix("x")) > 0 for cell in cells)
