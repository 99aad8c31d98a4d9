"""The demo's scenes for GuessWhich: the caption names only the background, so the rest has to be asked.

Here the questioner has not seen the picture. It asks for shapes at random, follows up by name on those that are
there, and chats as in the demo.
"""

import random
import re
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from dialoggraph.atomic import StrPath, replacing
from dialoggraph.data.io.dialog_files import read_dialogs, write_dialogs
from dialoggraph.data.synthetic.scenes import ROUNDS, SHAPES, Scene, Thing, asides, follow_ups, make_scenes


def make_game_scenes(count: int, seed: int = 0, first_id: int = 0) -> list[Scene]:
    """The scenes of `make_scenes`, which takes the same arguments, with the dialogs of a blind questioner."""
    rng = random.Random(seed)
    return [_asked_blindly(scene, rng) for scene in make_scenes(count, seed, first_id)]


def _asked_blindly(scene: Scene, rng: random.Random) -> Scene:
    things = {thing.shape: thing for thing in scene.things}
    unnamed, chat = rng.sample(SHAPES, len(SHAPES)), asides(scene.things, scene.background, rng)
    history: list[tuple[str, str]] = []
    pending: list[tuple[str, str]] = []
    for _ in range(ROUNDS):
        (kind,) = rng.choices(("name", "more", "aside"), (4 * bool(unnamed), 4 * bool(pending), 1.5 * bool(chat)))
        if kind == "name":
            thing = things.get(shape := unnamed.pop())
            answer = "no" if thing is None else "yes , some" if thing.is_group else "yes , one"
            history.append((f"are there any {shape}s", answer))
            pending = [] if thing is None else [(_by_name(q, thing), a) for q, a in follow_ups(thing, rng)]
        else:
            history.append((pending if kind == "more" else chat).pop())
    return replace(scene, dialog=replace(scene.dialog, history=history), antecedents={})


def _by_name(question: str, thing: Thing) -> str:
    return re.sub(r"\b(it|they|them)\b", f"the {thing.shape}{'s' * thing.is_group}", question)


def scene_vector(scene: Scene) -> np.ndarray:
    """``[98]``: for each shape its one-hot colour, place and number, and last the background.

    A game's target is one vector, and the mean of `Scene.features` would not say which shape has which colour.
    """
    regions = scene.features()
    shape, traits, background = regions[:, : len(SHAPES)], regions[:, len(SHAPES) : -2], regions[0, -2:]
    return np.concatenate([(shape.T @ traits).ravel(), background])


def write_game_scenes(scenes: list[Scene], folder: StrPath, split: str) -> None:
    """Write ``<split>.json`` and ``<split>.h5``.

    Args:
        scenes: What `make_game_scenes` returned.
        folder: Where to write.
        split: The files' name, such as "train".
    """
    write_dialogs(read_dialogs(scene.dialog for scene in scenes), Path(folder, f"{split}.json"))
    with replacing(Path(folder, f"{split}.h5")) as scratch, h5py.File(scratch, "w") as file:
        file["features"] = np.stack([scene_vector(scene) for scene in scenes])
        file["image_id"] = [scene.dialog.image_id for scene in scenes]
