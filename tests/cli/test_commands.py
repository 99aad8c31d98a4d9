import inspect
import json
import subprocess
import sys

import pandas as pd
import pytest
import yaml
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dialoggraph as dg
from dialoggraph.cli import commands
from tests.samples import TINY, random_records, untrained, write_json


@pytest.fixture
def val(scenes):
    return "--dialogs", scenes / "val.json", "--features", scenes / "val.h5"


@pytest.fixture
def tiny(tmp_path):
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump({key: TINY[key] for key in TINY if key != "small"}))
    return "--small", "--config", tmp_path / "tiny.yaml"


def test_commands_that_need_no_model_do_not_wait_for_torch(scenes, tmp_path):
    dialogs, ranks = str(scenes / "val.json"), str(tmp_path / "ranks.json")
    dg.evaluate(lambda dialog, question, candidates: list(map(len, candidates)), dialogs).write_ranks(ranks)
    commands = [
        ["inspect", dialogs],
        ["inspect", str(scenes / "val.h5")],
        ["candidates", "--task", "question", "--dialogs", dialogs, "--out", str(tmp_path / "built.json")],
        ["score", ranks, "--dialogs", dialogs],
        ["compare", ranks, ranks, "--dialogs", dialogs],
    ]
    assert "torch" not in loaded_by(f"from dialoggraph.cli import main; assert not any(map(main, {commands}))")


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_help_loads_no_heavy_library_and_the_layer_loads_no_plots():
    helps = f"""
from dialoggraph.cli import main
for command in {list(commands())}:
    try:
        main([command, "--help"])
    except SystemExit as stop:
        assert stop.code == 0
"""
    assert loaded_by(helps).isdisjoint({"torch", "numpy", "pandas"})
    assert "matplotlib" not in loaded_by("from dialoggraph.nn import EMConv")


def test_every_public_name_exists():
    assert all(getattr(package, name) is not None for package in (dg, dg.data) for name in package.__all__)


def test_every_public_function_and_class_can_show_its_signature():
    public = [getattr(package, name) for package in (dg, dg.data, dg.nn, dg.viz) for name in package.__all__]
    shown = [one for one in public if inspect.isfunction(getattr(one, "__init__", one)) or inspect.isfunction(one)]
    assert len([str(inspect.signature(one)) for one in shown]) > 50


def test_training_writes_the_folder_and_its_validation_is_evaluates(cli, trained, val):
    files = "best checkpoint.safetensors config.json learning_curve.png metrics.csv model.safetensors recipe.json"
    assert sorted(path.name for path in trained.iterdir()) == [*files.split(), "tokenizer.json"]
    history = pd.read_csv(trained / "metrics.csv")
    assert history.epoch.tolist() == [1, 2]
    assert history.loss[1] < history.loss[0]
    assert cli("evaluate", trained, *val, "--json")["mrr"] == pytest.approx(history.val_mrr[1])


def test_score_prints_what_evaluate_printed(cli, trained, val, tmp_path):
    for flags in ((), ("--json",), ("--intervals", "--by", "pronoun"), ("--intervals", "--by", "round_id", "--json")):
        printed = cli("evaluate", trained, *val, "--ranks", tmp_path / "ranks.json", *flags)
        assert cli("score", tmp_path / "ranks.json", *val[:2], *flags) == printed
    assert printed["intervals"]["mrr"][0] < printed["mrr"] < printed["intervals"]["mrr"][1]
    assert [row["rounds"] for row in printed["by_round_id"]] == [13] * 10
    assert set(json.loads((tmp_path / "ranks.json").read_text())[0]) == {"image_id", "round_id", "ranks"}


def test_next_questions_from_training_to_comparison(cli, scenes, tiny, tmp_path):
    val = "--dialogs", scenes / "val.json"
    for steps in "03":
        train = "train", "--task", "question", "--dialogs", scenes / "train.json", "--em-steps", steps, *tiny
        cli(*train, "--out", tmp_path / steps)
        result = cli("evaluate", tmp_path / steps, *val, "--ranks", tmp_path / f"{steps}.json", "--json")
    assert result["rounds"] == 13 * 9
    comparison = cli("compare", tmp_path / "3.json", tmp_path / "0.json", *val, "--json")["mrr"]
    assert comparison["a"] == result["mrr"]
    assert comparison["low"] <= comparison["a"] - comparison["b"] <= comparison["high"]
    cli("candidates", "--task", "question", *val, "--out", tmp_path / "questions.json.gz")
    assert cli("evaluate", tmp_path / "3", "--dialogs", tmp_path / "questions.json.gz", "--json") == result
    assert dg.explain(tmp_path / "3", scenes / "val.json", whole_dialog=True).matrix().sum() == pytest.approx(9)


def test_dialogs_of_1_to_100_rounds_with_any_number_of_candidates(cli, tiny, tmp_path):
    records = [*random_records([100], options=2), *random_records([1, 7], options=130), *random_records([2], options=1)]
    dialogs = "--dialogs", write_json(tmp_path / "d.json", records)
    for preset in ("plus", "lf"):
        cli("train", *dialogs, "--preset", preset, "--out", tmp_path / preset, "--epochs", 1, "--tensorboard", *tiny)
    result = cli("evaluate", tmp_path / "plus", tmp_path / "lf", *dialogs, "--ranks", tmp_path / "r.json", "--json")
    assert result["rounds"] == 110
    assert cli("score", tmp_path / "r.json", *dialogs, "--json") == result
    assert cli("evaluate", tmp_path / "lf", *dialogs, "--slice", "1:3", "--json")["rounds"] == 8
    (logged,) = EventAccumulator(str(tmp_path / "lf/tensorboard")).Reload().Scalars("loss")
    assert logged.value == pytest.approx(pd.read_csv(tmp_path / "lf/metrics.csv").loss[0])


def test_explain_writes_each_format(cli, scenes, trained, val, tmp_path):
    cli("explain", trained, *val, "--images", scenes / "images", "--heat-maps", "--out", tmp_path / "a.png")
    cli("explain", trained, *val, "--whole-dialog", "--out", tmp_path / "a.pdf")
    cli("explain", trained, *val, "--image-id", 41, "--round", 1, "--out", tmp_path / "a.svg")
    assert Image.open(tmp_path / "a.png").format == "PNG"
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert dg.read_dialogs(scenes / "val.json")[4].history[0][0] in (tmp_path / "a.svg").read_text()


def test_mistakes_exit_with_status_2_and_their_cause(refused, scenes, trained, val, tmp_path):
    untrained("mn", images=False).save(baseline := tmp_path / "mn")
    picture, out = ("--out", tmp_path / "a.png"), ("--out", tmp_path / "run")
    cases = {
        "absent: no such model folder": ("evaluate", tmp_path / "absent", *val),
        "absent.json: no such file": ("evaluate", trained, "--dialogs", tmp_path / "absent.json"),
        "needs image features": ("evaluate", trained, *val[:2]),
        "train.h5: image 37, 38": ("evaluate", trained, *val[:3], scenes / "train.h5"),
        "val.json: it is also an input": ("evaluate", trained, *val, "--ranks", val[1]),
        "infers no edges to hold": ("evaluate", baseline, *val, "--antecedents", scenes / "val_antecedents.json"),
        "device cuda:99 cannot be used": ("evaluate", trained, *val, "--device", "cuda:99"),
        "image 5: there is no dialog": ("explain", trained, *val, "--image-id", 5, *picture),
        "round 11 cannot be explained": ("explain", trained, *val, "--round", 11, *picture),
        "no photo for image 41": ("explain", trained, *val, "--image-id", 41, "--images", scenes / "images", *picture),
        "infers no edges": ("explain", baseline, *val, *picture),
        "a.gif": ("explain", trained, *val, "--out", tmp_path / "a.gif"),
        "epochs: Expected `int` >= 1": ("train", *val, "--epochs", 0, *out),
        "no features for 37": ("train", *val, "--val-dialogs", scenes / "train.json", *out),
        "absent.yaml": ("train", *val, "--config", tmp_path / "absent.yaml", *out),
        "it already exists": ("demo", "--out", trained),
    }
    for cause, command in cases.items():
        assert cause in refused(*command)
    assert [path.name for path in tmp_path.iterdir()] == ["mn"]


@pytest.mark.real_data
def test_the_official_files_from_training_to_submission(cli, real_data, tiny, tmp_path):
    official, model, ranks = real_data / "official", tmp_path / "model", tmp_path / "ranks.json"
    cli("train", "--dialogs", real_data / "photos/train.json.gz", "--max-steps", 40, "--out", model, *tiny)
    val = "--dialogs", official / "val.json.gz", "--dense", official / "val_dense.json", "--json"
    printed = cli("evaluate", model, *val, "--ranks", ranks)
    assert set(printed) == {"mrr", "r1", "r5", "r10", "mean_rank", "ndcg", "rounds"}
    assert cli("score", ranks, *val) == printed
    assert cli("evaluate", model, "--dialogs", official / "test.json.gz", "--ranks", ranks, "--json") == {"rounds": 50}
    ours, published = (json.loads(file.read_text()) for file in (ranks, official / "test_ranks.json"))
    assert {(r["image_id"], r["round_id"]) for r in ours} == {(r["image_id"], r["round_id"]) for r in published}
