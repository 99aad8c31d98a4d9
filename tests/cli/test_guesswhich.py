"""GuessWhich from training to pictures, through the command line."""

import json
from xml.etree import ElementTree

import pandas as pd
import pytest
import torch

import dialoggraph as dg
from dialoggraph.data import make_game_scenes, write_game_scenes
from dialoggraph.workflows.analysis import FILES
from tests.samples import TINY


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A folder with train and val scenes, and a tiny model of each kind."""
    folder, scenes = tmp_path_factory.mktemp("game"), make_game_scenes(28)
    write_game_scenes(scenes[:16], folder, "train")
    write_game_scenes(scenes[16:], folder, "val")
    for name, task in {"recap": "guess", "plus": "guess", "abot": "answer"}.items():
        train(folder, folder / name, preset=name, task=task, **TINY)
    (folder / "images").mkdir()
    scenes[16].render().save(folder / "images/16.png")
    return folder


def train(world, out, **settings):
    return dg.train(world / "train.json", out, features=world / "train.h5", device="cpu", **settings)


def files(world, split="val"):
    return "--dialogs", world / f"{split}.json", "--features", world / f"{split}.h5"


@pytest.mark.parametrize("name", ["recap", "plus"])
def test_evaluate_prints_lists_over_the_rounds_and_writes_the_analyses(cli, world, name, tmp_path):
    report = cli("evaluate", world / name, *files(world), "--intervals", "--json", "--analysis", tmp_path)
    assert {len(report[key]) for key in ("mpr", "r1", "median_rank")} == {11}
    assert (report["games"], report["pool"], len(report["intervals"]["bri"])) == (12, 12, 11)
    ranks = pd.DataFrame(game["ranks"] for game in json.loads((tmp_path / "ranks.json").read_text()))
    assert report["mpr"] == pytest.approx((100 * (1 - ranks.mean() / 12)).tolist())
    assert {file.name for file in tmp_path.iterdir()} == set(FILES)
    assert "12 games, a pool of 12 images" in cli(
        "evaluate", world / name, *files(world), "--shuffle-answers", "--intervals"
    )
    assert cli("evaluate", world / name, *files(world), "--slice", ":3", "--whole-pool", "--json")["pool"] == 12


def test_transcripts_open_as_dialogs_and_give_the_same_ranks(cli, refused, world, tmp_path):
    command = "play", world / "recap", world / "abot", *files(world), "--precision", "fp32", "--out", tmp_path
    played = cli(*command, "--strategy", "sample", "--json")
    again = dg.evaluate(world / "recap", tmp_path / "dialogs.json", world / "val.h5", precision="fp32")
    assert (played["mpr"], played["r1"]) == (again["mpr"], again["r1"])
    assert played["diversity"]["people"]["games"] == 12
    assert "already holds dialogs.json" in refused(*command)
    assert "also an input" in refused(*command, "--overwrite", "--dialogs", tmp_path / "dialogs.json")
    assert "people" in cli(
        *command, "--overwrite", "--strategy", "aqm", "--approx-answerer", world / "abot", "--rounds", 1
    )


@pytest.mark.parametrize("kind", ["recap", "plus", "abot", "game"])
def test_a_stopped_run_resumes_to_the_same_weights(world, tmp_path, kind):
    settings = {"preset": kind, "task": "answer" if kind == "abot" else "guess", **TINY}
    if kind == "game":
        settings = {"task": "game", "init": world / "recap", "answerer": world / "abot", "epochs": 2, "batch_size": 8}
    train(world, tmp_path / "whole", **settings)
    train(world, tmp_path / "parts", max_steps=3, **settings)
    train(world, tmp_path / "parts", resume=True, **settings)
    whole, parts = (
        [file.read_bytes() for file in sorted((tmp_path / run).rglob("model.safetensors"))]
        for run in ("whole", "parts")
    )
    assert whole == parts
    assert len(whole) == 1 + (kind == "game")


def test_the_guesser_moves_only_in_every_nth_epoch(world, tmp_path):
    settings = TINY | {"preset": "recap", "epochs": 4, "guess_every": 3}
    models = [train(world, tmp_path, max_steps=2 * epoch, resume=True, **settings) for epoch in (1, 3, 4)]
    head, encoder = (
        [m.get_parameter(name) for m in models] for name in ("regression.1.weight", "listener.join.weight")
    )
    assert torch.equal(head[0], head[1]) and not torch.equal(head[1], head[2])
    assert not torch.equal(encoder[0], encoder[1])


def test_reinforce_saves_both_bots_and_validates_by_playing(cli, world, tmp_path):
    bots = "--init", world / "recap", "--answerer", world / "abot"
    val = "--val-dialogs", world / "val.json", "--val-features", world / "val.h5"
    cli("train", "--task", "game", *bots, *files(world, "train"), *val, "--epochs", 1, "--out", tmp_path)
    played = cli("play", tmp_path, tmp_path / "answerer", *files(world), "--json")
    assert pd.read_csv(tmp_path / "metrics.csv").val_mpr[0] == pytest.approx(played["mpr"][-1])


def test_explain_draws_the_game_or_one_rounds_graph(cli, world, tmp_path):
    def words(*flags):
        cli("explain", *flags, *files(world), "--images", world / "images", "--out", tmp_path / "x.svg")
        return {element.text for element in ElementTree.parse(tmp_path / "x.svg").iter()}

    dialog = dg.read_dialogs(world / "val.json")[0]
    assert {"Weight", "Rank", "Nearest of 12 images", *dialog.history[9]} <= words(world / "plus")
    assert "Weight" not in words(world / "recap")
    assert {"I", "(the image)", "QA2"} <= words(world / "plus", "--round", 2)


def test_markup_in_a_game_stays_text(world, tmp_path):
    dialog = dg.Dialog("$x^$ <b>", [("$\\frac$ &", "no")] * 40, "$a_$")
    guess = dg.load(world / "plus").guess(dialog, {"$a_$": [1.0] * 98})
    dg.viz.save_figure(dg.viz.plot_game(guess), tmp_path / "x.svg")
    assert {"$x^$ <b>", "$\\frac$ &", "$a_$"} <= {
        element.text for element in ElementTree.parse(tmp_path / "x.svg").iter()
    }


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train --task guess --dialogs train.json --out new", "needs their --features"),
        ("train --task guess --preset paper DATA --out new", "no preset 'paper' for the guess task"),
        ("train --task answer --preset recap DATA --out new", "no preset 'recap' for the answer task"),
        ("train --task game DATA --out new", "needs a questioner as --init"),
        ("train --task game --init recap DATA --out new", "go together"),
        ("train --task game --init plus --answerer abot DATA --out new", "plus: it cannot be the questioner"),
        ("train --task game --init recap --answerer abot DATA --out abot --overwrite", "the model to start from"),
        ("train --preset abot --dense val.json DATA --out new", "--dense is for"),
        ("play abot recap DATA", "abot: it cannot be the questioner"),
        ("evaluate recap --dialogs val.json", "needs image features"),
        ("evaluate recap plus DATA", "cannot be in an ensemble"),
        ("evaluate recap DATA --ranks new", "--ranks and --by"),
        ("evaluate recap DATA --faithfulness", "--faithfulness does not apply"),
        ("evaluate abot DATA --shuffle-answers", "--shuffle-answers does not apply"),
        ("explain recap DATA --out new.html", "has no report"),
        ("explain recap DATA --round 2 --out new.png", "infers no edges"),
        ("explain plus DATA --round 11 --out new.png", "0 to 10"),
    ],
)
def test_mistakes_are_named_and_leave_nothing_behind(refused, world, monkeypatch, command, cause):
    monkeypatch.chdir(world)
    assert cause in refused(*command.replace("DATA", "--dialogs train.json --features train.h5").split())
    assert not list(world.glob("new*"))


def test_a_text_encoder_that_does_not_match_the_features_is_refused(world, tiny_siglip, tmp_path):
    with pytest.raises(dg.InputError, match=r"98 wide.*the model that made the features"):
        train(world, tmp_path, task="guess", preset="pretrained", pretrained=tiny_siglip)


@pytest.mark.slow
def test_the_graph_guesser_listens_to_the_dialog_where_the_caption_says_little(tmp_path):
    """Without caption dropout, the edges settled on the caption before the pairs had learned to say anything."""
    scenes = make_game_scenes(3100)
    write_game_scenes(scenes[:3000], tmp_path, "train")
    write_game_scenes(scenes[3000:], tmp_path, "val")
    model = train(tmp_path, tmp_path / "model", task="guess", small=True, hidden_size=128)
    heard, shuffled = (dg.evaluate(model, *files(tmp_path)[1::2], shuffle_answers=s)["mpr"] for s in (False, True))
    assert heard[-1] > heard[0] + 8
    assert heard[-1] > shuffled[-1] + 2


def test_a_bot_without_words_is_refused(world, tmp_path):
    with pytest.raises(dg.InputError, match="no word is said 9999 times"):
        train(world, tmp_path, preset="abot", min_count=9999)
