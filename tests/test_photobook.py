"""examples/photobook, on made-up games in which a photo and its description share a number."""

import ast
import copy
import json
import random
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import dialoggraph as dg
from examples.photobook import __main__ as example
from examples.photobook.games import read_rounds, rounds_of, view_of
from examples.photobook.graphs import graph_of, similarities
from examples.photobook.listener import Listener

PHOTOS = [f"{number}.jpg" for number in range(12)]


def make_round(rng):
    images = {player: rng.sample(PHOTOS, 6) for player in "AB"}
    common = sorted(set(images["A"]) & set(images["B"]))
    highlighted = {player: rng.sample([True, False] * 3, 6) for player in "AB"}
    asked = [(p, photo) for p in "AB" for photo, lit in zip(images[p], highlighted[p], strict=True) if lit]
    messages = []
    for player, photo in rng.sample(asked, 6):
        messages += [
            {"speaker": player, "message": f"photo {Path(photo).stem}"},
            {"speaker": "AB".replace(player, ""), "message": "yes" if photo in common else "no"},
            {"speaker": player, "message": f"<selection> <{'com' if photo in common else 'dif'}> {photo}"},
        ]
    log = {"images": images, "common": common, "highlighted": highlighted, "messages": messages}
    return log | {"score": {"A": 3, "B": 3}}


@pytest.fixture
def games(tmp_path, monkeypatch):
    rng = random.Random(0)
    with ZipFile(tmp_path / "logs.zip", "w") as archive:
        for key in range(70):
            game = {"game_id": key, "rounds": [make_round(rng) for _ in range(5)]}
            archive.writestr(f"logs/{key}.json", json.dumps(game))
    splits = {"train": list(range(60)), "valid": [60], "test": list(range(61, 70))}
    (tmp_path / "data_splits.json").write_text(json.dumps(splits))
    (tmp_path / "images").mkdir()
    for number, name in enumerate(PHOTOS):
        Image.new("RGB", (8, 6), (20 * number, 0, 0)).save(tmp_path / "images" / name)

    def vectors(names):
        return F.one_hot(torch.tensor([int(name) if name.isdigit() else 12 for name in names]), 13) / 3

    monkeypatch.setattr(dg, "embed_texts", lambda texts, _: vectors(text.split()[-1] for text in texts), raising=False)
    monkeypatch.setattr(dg, "embed_photos", lambda photos, _: vectors(photo.stem for photo in photos), raising=False)
    return tmp_path


def test_learned_edges_find_the_line_about_each_photo(games, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["photobook", str(games), "--out", str(games / "run"), "--json"])
    example.main()
    result = json.loads(capsys.readouterr().out)
    assert result["decisions"] == 9 * 5 * 6
    assert min(result["accuracy"], result["rule"]) > 0.95
    assert max(result["constant"], result["shuffled"]) < 0.8
    assert (games / "run/round.png").read_bytes().startswith(b"\x89PNG")


def test_nothing_that_the_model_may_not_read_has_any_effect(games):
    log = make_round(random.Random(1))
    other = copy.deepcopy(log) | {"common": PHOTOS, "score": {"A": 0, "B": 1}}
    other["images"]["B"] = PHOTOS[:6]
    other["highlighted"]["B"].reverse()
    other["messages"] = [{"speaker": "B", "message": "<feedback>"}]
    for message in log["messages"]:
        is_chat = not message["message"].startswith("<")
        other["messages"] += [message] if is_chat else [{"speaker": "B", "message": "<selection> <com> 3.jpg"}] * 2
    tokenizer = dg.data.Tokenizer(["yes", "no", "selection", "com", "dif"])
    listener = Listener(len(tokenizer), equal_edges=False)

    def logits(changed):
        view = view_of(changed, "A")
        return listener.predict([graph_of(view, *similarities([view], games / "images", ""), tokenizer)])[0]

    assert torch.equal(logits(log), logits(other))
    other["messages"][2] = {"speaker": "A", "message": "perhaps"}
    assert not torch.equal(logits(log), logits(other))


def test_only_whole_games_and_perfect_rounds_count():
    rng = random.Random(0)
    logs = [make_round(rng) for _ in range(5)]
    logs[0]["score"]["A"] = 2
    del logs[1]["messages"][-1]
    logs[2]["messages"].insert(0, logs[2]["messages"].pop())
    logs[3]["messages"].append(logs[3]["messages"][-1])
    assert len(list(rounds_of({"game_id": 0, "rounds": logs}))) == 2 * 2
    assert not list(rounds_of({"game_id": 0, "rounds": logs[1:]}))


def test_the_example_imports_nothing_but_the_package_itself():
    trees = [ast.parse(file.read_text()) for file in Path(example.__file__).parent.glob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert {name for name in imported if name.startswith("dialoggraph")} == {"dialoggraph"}


@pytest.mark.real_data
def test_the_splits_are_the_published_ones(real_data):
    splits = read_rounds(real_data / "photobook")
    assert [len(splits[name]) // 2 for name in ("train", "valid", "test")] == [6839, 915, 1848]
    assert sum(sum(round_.common) for round_ in splits["test"]) / 11088 == pytest.approx(0.5804, abs=5e-5)
