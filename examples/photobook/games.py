"""PhotoBook's logs, as the listener task of Wu et al. 2023 reads them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

HIGHLIGHTED = 3


class View(NamedTuple):
    """All that one player may know of one round.

    Attributes:
        lines: The chat.
        own: Whether the player wrote each line.
        photos: The player's six photos, with the three highlighted ones first.
    """

    lines: list[str]
    own: list[bool]
    photos: list[str]


class Round(NamedTuple):
    """A player's ``view``, whether each highlighted photo is ``common`` to both players, and the ``game``."""

    view: View
    common: list[bool]
    game: int


def read_rounds(folder: Path) -> dict[str, list[Round]]:
    """Return the rounds of "train", "valid" and "test", each once for either player."""
    splits = json.loads((folder / "data_splits.json").read_bytes())
    with ZipFile(folder / "logs.zip") as archive:
        logs = [json.loads(archive.read(name)) for name in archive.namelist() if name.endswith(".json")]
    games = {game["game_id"]: game for game in logs}
    return {split: [round_ for key in keys for round_ in rounds_of(games[key])] for split, keys in splits.items()}


def rounds_of(game: dict[str, Any]) -> Iterator[Round]:
    """Return the rounds that both players got right, if the game was played to its end."""
    for log in game["rounds"] if len(game["rounds"]) == 5 else []:
        if sum(log["score"].values()) == 6 and _has_six_selections(log["messages"]):
            for player in "AB":
                view = view_of(log, player)
                yield Round(view, [photo in log["common"] for photo in view.photos[:HIGHLIGHTED]], game["game_id"])


def view_of(log: dict[str, Any], player: str) -> View:
    """The selections, the score, the common photos and the partner's photos are left behind here."""
    chat = [message for message in log["messages"] if not message["message"].startswith("<")]
    highlighted = dict(zip(log["images"][player], log["highlighted"][player], strict=True))
    photos = sorted(highlighted, key=lambda photo: not highlighted[photo])
    return View([message["message"] for message in chat], [message["speaker"] == player for message in chat], photos)


def _has_six_selections(messages: list[dict[str, str]]) -> bool:
    """Only a player's last selection of a photo counts, and none may come before the chat."""
    selections = [number for number, message in enumerate(messages) if message["message"].startswith("<selection>")]
    last = {(messages[number]["speaker"], messages[number]["message"].split()[-1]): number for number in selections}
    return len(last) == 6 and 0 not in last.values()
