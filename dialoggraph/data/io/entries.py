"""The entries of a list or a table as records. An entry is a whole dialog, or a row that holds one round of one."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from dialoggraph.data.dialog import Dialog
from dialoggraph.data.images.image_ids import image_name
from dialoggraph.data.io.layouts import (
    ROUND_KEYS,
    Fields,
    LayoutError,
    fields_of,
    image_of,
    records_of_entry,
    rounds_in,
)
from dialoggraph.data.io.records import Record, record_of
from dialoggraph.errors import InputError

DIALOG_ID_KEYS = ("dialog_id", "dialogue_id", "conversation_id", "session_id", "dialog", "dialogue", "conversation")
NUMBER_KEYS = ("round_id", "round", "round_number", "round_index", "turn_id", "turn", "turn_number", "turn_index")


class _Row(NamedTuple):
    place: str
    number: int | None
    caption: Any
    said: Fields


class _Rows:
    """Rows gathered by their dialog's id and image. A blank in either column stands for what is above it."""

    def __init__(self) -> None:
        self.groups: dict[tuple[str | None, str], list[_Row]] = {}
        self._image_of: dict[str | None, str] = {}
        self._above: tuple[str | None, str | None] = None, None

    def add(self, place: str, fields: Fields) -> None:
        image, dialog = (None if value is None else image_name(value) for value in _names(fields))
        if dialog is None and image in (None, self._above[1]):
            dialog = self._above[0]
        if image is None and dialog is None and self._above[1] is None:
            raise LayoutError("it names no image and no dialog: there is no 'image_id' and no 'dialog_id'")
        image = image or self._image_of.get(dialog) or f"dialog {dialog}"
        self._image_of[dialog] = image
        self._above = dialog, image
        number = _first(fields, NUMBER_KEYS)
        try:
            number = msgspec.convert(number, int | None, strict=False)
        except msgspec.ValidationError:
            raise LayoutError(f"its round {number!r} is not a whole number") from None
        said = {key: fields[key] for key in ROUND_KEYS if key in fields}
        self.groups.setdefault((dialog, image), []).append(_Row(place, number, fields.get("caption"), said))


def records_of_entries(entries: Iterable[tuple[str, Any]], source: str) -> Iterator[Record]:
    """The record of each dialog among the entries.

    Args:
        entries: Each `Dialog` or mapping, after its place, such as "line 3".
        source: Where they come from, for messages.
    """
    rows = _Rows()
    for position, (place, entry) in enumerate(entries):
        with _reported(source, place):
            if isinstance(entry, Dialog):
                yield record_of(entry, position)
            elif not isinstance(entry, Mapping):
                raise LayoutError(f"expected a Dialog or a dict, not {type(entry).__name__}")
            elif "question" in (fields := fields_of(entry)) and rounds_in(fields) is None:
                rows.add(place, fields)
            else:
                yield from records_of_entry(fields, place)
    for (dialog, image), group in rows.groups.items():
        with _reported(source, f"image {image}, from {group[0].place} on"):
            for part in _dialogs_among(group, named=dialog is not None):
                caption = next((row.caption for row in part if row.caption is not None), None)
                fields = {"image_id": image, "caption": caption, "dialog": [row.said for row in part]}
                yield from records_of_entry(fields, image)


@contextmanager
def _reported(source: str, place: str) -> Iterator[None]:
    try:
        yield
    except LayoutError as error:
        raise InputError.at(source, place, str(error)) from None


def _first(fields: Fields, keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if key in fields), None)


def _names(fields: Fields) -> tuple[Any, Any]:
    return image_of(fields), _first(fields, DIALOG_ID_KEYS)


def _dialogs_among(rows: list[_Row], named: bool) -> Iterator[list[_Row]]:
    """The rows of one image as dialogs in order. Unless an id names one, captions and round numbers tell them apart."""
    for part in [rows] if named else _split_by_caption(rows):
        if len({str(row.caption) for row in part if row.caption is not None}) > 1:
            raise LayoutError("the rows of one dialog have different captions")
        numbers = [row.number for row in part if row.number is not None]
        if not numbers:
            yield part
        elif len(numbers) < len(part):
            raise LayoutError("some rows have a round number, and some have none")
        elif len(set(numbers)) == len(numbers):
            yield [row for _, row in sorted(zip(numbers, part, strict=True))]
        elif named or any(later not in (numbers[0], earlier + 1) for earlier, later in pairwise(numbers)):
            raise LayoutError("round numbers repeat: give each dialog a 'dialog_id' of its own")
        else:
            yield from _split(part, [number == numbers[0] for number in numbers])


def _split_by_caption(rows: list[_Row]) -> list[list[_Row]]:
    captioned = [row.caption is not None for row in rows]
    if all(captioned):
        parts: dict[str, list[_Row]] = {}
        for row in rows:
            parts.setdefault(str(row.caption), []).append(row)
        return list(parts.values())
    if sum(captioned) <= 1 or len({row.number for row in rows}) == len(rows):
        return [rows]
    # Here a caption stands only in a dialog's first row.
    return _split(rows, captioned)


def _split(rows: list[_Row], opens: list[bool]) -> list[list[_Row]]:
    starts = [0, *(at for at in range(1, len(rows)) if opens[at]), len(rows)]
    return [rows[start:stop] for start, stop in pairwise(starts)]
