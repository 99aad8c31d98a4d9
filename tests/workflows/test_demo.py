import io
import runpy
import sys
from pathlib import Path

import pytest

from dialoggraph.data.synthetic.scenes import COLORS, PLACES, make_scenes
from dialoggraph.workflows.demo import TRAIN_SCENES


def test_a_pronoun_is_answered_from_the_thing_that_its_antecedent_names():
    distances = set()
    for scene in make_scenes(200):
        for round_id, earlier in scene.antecedents.items():
            (question, answer), (naming, _) = (scene.dialog.history[n - 1] for n in (round_id, earlier))
            (thing,) = (thing for thing in scene.things if thing.shape in naming)
            assert answer == {"what": thing.color, "where": thing.place, "how": str(thing.number)}[question.split()[0]]
            assert thing.is_group == ("it" not in question.split())
            distances.add(round_id - earlier)
    assert distances >= set(range(1, 8))


def test_the_picture_shows_each_thing_in_its_place_and_color():
    (scene,) = make_scenes(1, seed=3)
    image = scene.render()
    cell = image.height // 2
    for thing in scene.things:
        row, column = divmod(PLACES.index(thing.place), 3)
        patch = image.crop((column * cell, row * cell, (column + 1) * cell, (row + 1) * cell))
        _, (_, color) = sorted(patch.getcolors(cell**2), reverse=True)[:2]
        assert "#" + bytes(color).hex() == COLORS[thing.color]


@pytest.mark.slow
def test_the_demo_finds_the_planted_structure_and_its_model_chats(cli, tmp_path, monkeypatch, capsys):
    result = cli("demo", "--out", tmp_path, "--json")
    assert result["learned"]["pronoun_r1"] >= result["constant"]["pronoun_r1"] + 0.1
    assert result["learned"]["planted_edge"] >= 0.9
    assert all((tmp_path / name).exists() for name in ("structure.png", "dialog.png", "report.html"))

    thing = next(thing for thing in make_scenes(TRAIN_SCENES + 1)[-1].things if not thing.is_group)
    monkeypatch.setattr(sys, "argv", ["chat.py", str(tmp_path)])
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"is this a drawing\nis there a {thing.shape}\nwhat color is it\n"))
    runpy.run_path(str(Path(__file__).parents[2] / "examples/chat.py"))
    assert capsys.readouterr().out.splitlines()[-1].startswith(thing.color)
