"""Small rendered scenes, with dialogs whose pronouns refer to known earlier rounds.

A scene has single shapes and groups of shapes. A round either names one ("is there a square"), asks about
the scene, or asks about "it" or "they": the single shape or the group that was named last. Several of each
get named, so neither the picture nor an unordered history tells which is meant.
"""

import random
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import h5py
import msgspec
import numpy as np
from PIL import Image, ImageDraw

from dialoggraph.atomic import StrPath, replacing, write_bytes
from dialoggraph.data.candidates import build_candidates
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.io.dialog_files import write_dialogs

SHAPES = ("circle", "square", "triangle", "diamond", "hexagon", "ring")
COLORS = {
    "red": "#d9403a",
    "blue": "#2f6fd0",
    "green": "#2e9e52",
    "yellow": "#f2c230",
    "purple": "#8e52c2",
    "orange": "#f07f24",
}
PLACES = ("top left", "top middle", "top right", "bottom left", "bottom middle", "bottom right")
BACKGROUNDS = {"light": "#f3f0e8", "dark": "#2b2e36"}
COUNTS = (1, 2, 3, 4)
ROUNDS = 10
_POLYGONS = {"square": (4, 0), "triangle": (3, 0), "diamond": (4, 45), "hexagon": (6, 0)}
_CELL = 240


class Thing(NamedTuple):
    """One shape, or a group of ``number`` equal shapes, in one of the picture's six places."""

    shape: str
    color: str
    place: str
    number: int

    @property
    def is_group(self) -> bool:
        """Whether a dialog calls it "they"."""
        return self.number > 1

    @property
    def cell(self) -> tuple[int, int]:
        """Its row and column in the picture."""
        return divmod(PLACES.index(self.place), 3)


@dataclass(frozen=True)
class Scene:
    """A picture's content and a dialog about it.

    Attributes:
        things: What the picture shows.
        background: "light" or "dark".
        dialog: Ten rounds about it.
        antecedents: For each round with a pronoun (from 1), the round that named its referent.
    """

    things: list[Thing]
    background: str
    dialog: Dialog
    antecedents: dict[int, int]

    def features(self) -> np.ndarray:
        """``[things, 24]``: each thing's shape, colour, place and number, and the background, all one-hot."""
        choices = (SHAPES, COLORS, PLACES, COUNTS, BACKGROUNDS)
        rows = [zip((*thing, self.background), choices, strict=True) for thing in self.things]
        return np.array([[value == c for value, among in row for c in among] for row in rows], np.float32)

    def boxes(self) -> np.ndarray:
        """``[things, 4]``: the left, top, right and bottom of each thing's cell, as fractions of the picture."""
        corners = np.array([thing.cell[::-1] for thing in self.things])
        return (np.hstack([corners, corners + 1]) / [3, 2, 3, 2]).astype(np.float32)

    def render(self) -> Image.Image:
        """The scene as a picture of 720 by 480 pixels."""
        scale = 3  # drawn large and shrunk, for smooth edges
        cell = scale * _CELL
        image = Image.new("RGB", (3 * cell, 2 * cell), BACKGROUNDS[self.background])
        pen = ImageDraw.Draw(image)
        for thing in self.things:
            row, column = thing.cell
            radius, spread = (0.15 * cell, 0.24 * cell) if thing.is_group else (0.34 * cell, 0)
            for angle in np.linspace(0, 2 * np.pi, thing.number, endpoint=False):
                centre = (column + 0.5) * cell + spread * np.sin(angle), (row + 0.5) * cell - spread * np.cos(angle)
                if thing.shape in _POLYGONS:
                    pen.regular_polygon((centre, radius), *_POLYGONS[thing.shape], fill=COLORS[thing.color])
                else:
                    pen.circle(centre, 0.9 * radius, COLORS[thing.color])
                if thing.shape == "ring":
                    pen.circle(centre, 0.5 * radius, BACKGROUNDS[self.background])
        return image.reduce(scale)


def make_scenes(count: int, seed: int = 0, first_id: int = 0) -> list[Scene]:
    """Draw scenes at random.

    Args:
        count: How many.
        seed: The same seed gives the same scenes.
        first_id: The first scene's image id. The others count on from it.
    """
    rng = random.Random(seed)
    return [_scene(rng, first_id + number) for number in range(count)]


def _scene(rng: random.Random, image_id: int) -> Scene:
    numbers = [1, 1, 1, rng.choice(COUNTS[1:]), rng.choice(COUNTS[1:])]
    traits = (rng.sample(list(choices), len(numbers)) for choices in (SHAPES, COLORS, PLACES))
    things = [Thing(*values) for values in zip(*traits, numbers, strict=True)]
    rng.shuffle(things)
    background = rng.choice(list(BACKGROUNDS))
    chat = asides(things, background, rng)

    unnamed, history, antecedents = list(things), [], {}
    # For "it" and for "they": the round that named the referent, and what is still to be asked about it.
    topics: dict[bool, tuple[int, list[tuple[str, str]]]] = {}
    for round_id in range(1, ROUNDS + 1):
        open_topics = [topic for topic in topics.values() if topic[1]]
        weights = [4 * bool(unnamed), 4 * (bool(open_topics) and round_id > 2), 1.5 * bool(chat)]
        (kind,) = rng.choices(("name", "pronoun", "aside"), weights)
        if kind == "name":
            thing = unnamed.pop()
            topics[thing.is_group] = round_id, follow_ups(thing, rng)
            history.append((f"are there any {thing.shape}s" if thing.is_group else f"is there a {thing.shape}", "yes"))
        elif kind == "pronoun":
            antecedents[round_id], questions = rng.choice(open_topics)
            history.append(questions.pop())
        else:
            history.append(chat.pop())
    return Scene(
        things, background, Dialog(f"colored shapes on a {background} background", history, image_id), antecedents
    )


def asides(things: list[Thing], background: str, rng: random.Random) -> list[tuple[str, str]]:
    """The (question, answer) pairs about the whole scene, shuffled."""
    questions = [
        ("is the background dark", "yes" if background == "dark" else "no"),
        ("how many kinds of shapes are there", str(len(things))),
        ("are there any people", "no"),
        ("is this a drawing", "yes"),
    ]
    rng.shuffle(questions)
    return questions


def follow_ups(thing: Thing, rng: random.Random) -> list[tuple[str, str]]:
    """The (question, answer) pairs that ask about a thing by a pronoun, shuffled."""
    subject = "are they" if thing.is_group else "is it"
    questions = [(f"what color {subject}", thing.color), (f"where {subject}", thing.place)]
    if thing.is_group:
        questions.append(("how many of them are there", str(thing.number)))
    rng.shuffle(questions)
    return questions


def write_scenes(scenes: list[Scene], folder: StrPath, split: str) -> None:
    """Write ``<split>.json`` with candidates, ``<split>.h5`` and ``<split>_antecedents.json``.

    Args:
        scenes: What `make_scenes` returned.
        folder: Where to write.
        split: The files' name, such as "train".
    """
    root = Path(folder)
    # The scenes stand in for official files, whose candidates are simply given.
    corpus = replace(build_candidates(scene.dialog for scene in scenes), built=False)
    write_dialogs(corpus, root / f"{split}.json")
    with replacing(root / f"{split}.h5") as scratch, h5py.File(scratch, "w") as file:
        file["features"] = np.stack([scene.features() for scene in scenes])
        file["boxes"] = np.stack([scene.boxes() for scene in scenes])
        file["image_id"] = [scene.dialog.image_id for scene in scenes]
    labels = [
        {"image_id": scene.dialog.image_id, "round_id": round_id, "nodes": [node]}
        for scene in scenes
        for round_id, node in scene.antecedents.items()
    ]
    write_bytes(root / f"{split}_antecedents.json", msgspec.json.encode(labels))
