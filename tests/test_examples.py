"""Each file of examples/ is run by the test whose name starts with its own."""

import io
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import dialoggraph as dg

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, str(tmp_path), *arguments])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")

    return example


@pytest.fixture
def tiny_vit(tmp_path_factory):
    """The folder of an image backbone with random weights."""
    import transformers

    folder = tmp_path_factory.mktemp("vit")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    torch.manual_seed(0)
    transformers.ViTModel(transformers.ViTConfig(image_size=32, **sizes)).save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("example", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_no_example_is_without_a_test(example):
    tests = [test for name, test in globals().items() if name.startswith(f"test_{example}_")]
    assert any(example in test.__code__.co_consts for test in tests), f"no test_{example}_* calls run({example!r})"


def test_layer_fills_in_sensors_better_with_learned_edges_than_with_constant_ones(run):
    errors = run("layer")["errors"]
    assert errors["learned"] < 0.25 * errors["constant"]


def test_custom_link_learns_to_prefer_the_shortest_edge(run):
    names = run("custom_link")
    assert names["alpha"][-1, names["length"].argmin()] > 0.8


def test_round_as_data_has_one_unobserved_node(run):
    names = run("round_as_data")
    assert names["rounds"][2].observed.tolist() == [True, True, True, False]
    assert names["graph"].x.shape == (130, 32)


def test_own_dialogs_teach_a_model_to_read_the_caption(run, tmp_path):
    assert run("own_dialogs")["result"].best == "yes"
    assert (tmp_path / "structure.png").exists()


def test_own_photos_reach_the_answer_through_the_backbone(run, tiny_vit, tmp_path):
    names = run("own_photos", tiny_vit)
    assert names["result"].best == "yes"

    def probabilities(image):
        return names["model"].answer(names["dialog"], "what color is it", ["red", "blue"], image=image).probabilities

    stored = dg.open_features(names["features"]).read(["0"]).regions[0]
    np.testing.assert_allclose(probabilities(tmp_path / "photos/0.jpg"), probabilities(stored), atol=1e-5)
    assert not np.array_equal(probabilities(tmp_path / "photos/0.jpg"), probabilities(tmp_path / "unseen.jpg"))


def test_structure_plots_show_the_round_with_the_pronoun(run, tmp_path):
    names = run("structure_plots")
    question, _ = names["held_out"][0].history[names["round_id"] - 1]
    assert names["structure"].nodes[-1].text == question
    assert all(question in (tmp_path / name).read_text() for name in ("first_step.svg", "report.html"))
    assert (tmp_path / "round.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "dialog.pdf").read_bytes().startswith(b"%PDF")


def test_next_question_follows_up_on_the_plural(run):
    assert run("next_question")["result"].best == "what color are they"


def test_guesswhich_gains_from_the_dialog(run, tmp_path):
    mpr = run("guesswhich")["games"]["mpr"]
    assert mpr[-1] > mpr[0] + 10
    assert (tmp_path / "game.png").exists()


def test_outside_model_that_says_yes_beats_the_shortest_answer(run):
    names = run("outside_model")
    assert names["a"]["r1"] > names["b"]["r1"]


def test_mrf_recovers_the_planted_edges(run, tmp_path, capsys):
    run("mrf")
    assert float(capsys.readouterr().out.splitlines()[0].removeprefix("edge AUC: ")) >= 0.9
    assert (tmp_path / "mrf.png").exists()


def test_chat_answers_each_line_and_remembers_it(run, scenes, trained, tmp_path, monkeypatch, capsys):
    shutil.copytree(scenes, tmp_path / "data")
    shutil.copytree(trained, tmp_path / "learned")
    monkeypatch.setattr(sys, "stdin", io.StringIO("is there a ring\nwhat color is it\n"))
    names = run("chat")
    assert [node.label for node in names["result"].structure.nodes] == ["C", "QA1", "Q2"]
    assert capsys.readouterr().out.splitlines()[-1].startswith(names["result"].best)


def assert_reloads_in_a_new_process(example, names, tmp_path):
    dialogs = tmp_path / "held_out.json"
    dg.write_dialogs(names["dialogs"][160:], dialogs)
    command = ["--plugin", EXAMPLES / f"{example}.py", "evaluate", tmp_path, "--dialogs", dialogs, "--json"]
    printed = subprocess.run([sys.executable, "-m", "dialoggraph", *command], capture_output=True, check=True).stdout
    assert json.loads(printed)["mrr"] == pytest.approx(names["result"]["mrr"], abs=1e-3)
    assert names["result"]["mrr"] > 0.4


def test_own_link_is_trained_and_loaded_again(run, tmp_path):
    assert_reloads_in_a_new_process("own_link", run("own_link"), tmp_path)
    assert type(dg.load(tmp_path).reasoner.conv.link).__name__ == "Cosine"


def test_own_reasoner_is_trained_drawn_and_loaded_again(run, tmp_path):
    assert_reloads_in_a_new_process("own_reasoner", run("own_reasoner"), tmp_path)
    assert (tmp_path / "structure.png").exists()


def test_own_model_is_trained_by_its_own_loss_and_loaded_again(run, tmp_path):
    assert_reloads_in_a_new_process("own_model", run("own_model"), tmp_path)
    assert "margin_loss" in (tmp_path / "metrics.csv").read_text()
    assert (dg.load(tmp_path).settings.size, dg.load(tmp_path).recipe.margin_weight) == (24, 0.2)


def test_own_task_learns_on_the_trainer(run):
    losses = run("own_task")["history"].loss
    assert losses.iloc[-1] < 0.25 * losses.iloc[0]


def test_plain_loop_learns_in_under_twenty_lines(run):
    names = run("plain_loop")
    assert dg.evaluate(names["model"], names["corpus"])["mrr"] > 0.4
    assert len((EXAMPLES / "plain_loop.py").read_text().splitlines()) < 20
