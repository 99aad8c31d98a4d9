"""One dialog, in the layout of any known tool, as a `Record`. Whether it makes sense is checked in records.py."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from dialoggraph.data.io.records import Record, Text

# Each in the order of preference.
IMAGE_KEYS = tuple(
    "image_id image_path image_filename image_file image_name img_id img_path img image images file_name filename "
    "photo_id photo picture image_url image_index".split()
)
ROUNDS_KEYS = ("dialog", "dialogue", "conversations", "conversation", "messages", "history", "turns", "rounds")
OPTIONS_KEYS = ("answer_options", "options", "question_options")
ROUND_KEYS = ("question", "answer", *OPTIONS_KEYS, "gt_index", "question_gt_index")
_SYNONYMS = {
    "q": "question",
    "a": "answer",
    "candidates": "options",
    "choices": "options",
    "image_caption": "caption",
    "imageid": "image_id",
}
_SPEAKERS = {
    **dict.fromkeys(("human", "user", "questioner"), "question"),
    **dict.fromkeys(("gpt", "assistant", "bot", "model", "answerer"), "answer"),
    **dict.fromkeys(("system", "developer"), "instruction"),
}
_IMAGE_MARK = re.compile(r"\s?(?:<image(?:[ _]?\d+)?>|<\|image(?:_\d+)?\|>|<img>[^<]*</img>)\s*")
# Bots' transcripts keep their start and end tokens, and a score after a question.
_BOT_MARK = re.compile(r"^<START>\s*|(?:\s?<END>)?:N:-?\d+(?:\.\d+)?$|\s?<END>$")
Fields = dict[str, Any]


class LayoutError(Exception):
    """An entry fits no known layout. Whoever knows the file and the place reports it."""


@lru_cache(maxsize=2**10)
def key_of(name: object) -> str:
    """The one spelling of a key or a column's name.

    >>> key_of(" Image ID"), key_of("imageId"), key_of("Q")
    ('image_id', 'image_id', 'question')
    """
    key = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()).strip("_")
    return _SYNONYMS.get(key, key)


def fields_of(entry: Mapping[Any, Any]) -> Fields:
    """An entry under the one spelling of each key, with NumPy's values as Python's, and without None and NaN."""
    fields: Fields = {}
    for name, given in entry.items():
        key = key_of(name)
        value = given.tolist() if hasattr(given, "tolist") else given
        if value is not None and value == value and (key == name or key not in fields):
            fields[key] = value
    return fields


def image_of(fields: Fields) -> Any:
    """The id of an entry's image, or None."""
    for key in IMAGE_KEYS:
        value = fields.get(key)
        if isinstance(value, list) and len(value) > 1:
            raise LayoutError(f"it has {len(value)} images, and a dialog is about one")
        value = value[0] if isinstance(value, list) and value else value
        value = value.get("path") or value.get("url") if isinstance(value, Mapping) else value
        if isinstance(value, str | int | float) and not str(value).startswith("data:"):
            return value
    return None


def rounds_in(fields: Fields) -> list | None:
    """The list of an entry's rounds in whatever form they have, or None if it has no such list."""
    for key in ROUNDS_KEYS:
        if isinstance(rounds := listed(fields.get(key)), list):
            return rounds
    if "question" in fields:
        return None
    questions, answers = listed(fields.get("questions")), listed(fields.get("answers"))
    if isinstance(questions, list) and isinstance(answers, list):
        if len(questions) - len(answers) not in (0, 1):
            raise LayoutError(f"it has {len(questions)} questions and {len(answers)} answers")
        return list(zip(questions, [*answers, None], strict=False))
    # A table with the columns question_1, answer_1, question_2 and so on.
    numbered: dict[int, Fields] = {}
    for key, value in fields.items():
        if found := re.fullmatch(r"(question|answer|q|a)_?(\d{1,3})", key):
            numbered.setdefault(int(found[2]), {})[found[1]] = value
    return [numbered[number] for number in sorted(numbered)] or None


def listed(value: Any) -> Any:
    """The list that a tuple stands for, or a cell into which JSON or Python has written one. All else stays."""
    if isinstance(value, str) and value.startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            # Only if it is written back alike: Python would read NumPy's ['a' 'b'] as ['ab'].
            if repr(parsed := ast.literal_eval(value)) == value:
                return parsed
    return list(value) if isinstance(value, tuple) else value


def records_of_entry(fields: Fields, name: str) -> Iterator[Record]:
    """The dialog of an entry, or the dialogs that it holds under "dialogs".

    Args:
        fields: What `fields_of` returned.
        name: Stands for the image of a chat that has none.
    """
    if rounds_in(fields) is not None or not isinstance(fields.get("dialogs"), list):
        yield _record(fields, name)
        return
    for inner in fields["dialogs"]:
        yield _record(fields | (fields_of(inner) if isinstance(inner, Mapping) else {"dialog": inner}), name)


def _record(fields: Fields, name: str) -> Record:
    image, caption, rounds = image_of(fields), fields.get("caption"), rounds_in(fields)
    if rounds is None:
        raise LayoutError(
            f"it has no 'question', and no list of rounds under 'dialog'; it has only {list(fields)[:20]}"
        )
    if rounds and all(isinstance(said, str) for said in rounds):
        if caption is None or rounds[0] == caption:
            caption, *rounds = rounds
        rounds = [_cut_at_question_mark(said) for said in rounds]
    elif rounds and all(isinstance(turn, Mapping) and _speaker(turn) for turn in rounds):
        shown, rounds = _paired_turns(rounds)
        image = next(found for found in (image, shown, name) if found is not None)
    if "question" in fields and "history" in fields and "dialog" not in fields:
        # The entry is about one round, and its history holds only those before.
        rounds = [*rounds, {key: fields[key] for key in ROUND_KEYS if key in fields}]
    if image is None:
        raise LayoutError("it names no image: there is no 'image_id'")
    record = {
        "image_id": image,
        "caption": _unmarked(_text(caption)),
        "dialog": [_round(said) for said in rounds],
        "built_candidates": fields.get("built_candidates", False),
    }
    try:
        return msgspec.convert(record, Record[Text], strict=False)
    except msgspec.ValidationError as error:
        raise LayoutError(str(error)) from None


def _round(said: Any) -> Any:
    said = said.tolist() if hasattr(said, "tolist") else said
    if isinstance(said, list | tuple) and len(said) == 2:
        said = {"question": said[0], "answer": said[1]}
    if not isinstance(said, Mapping):
        return said
    fields = fields_of(said)
    for key in ("question", "answer"):
        if key in fields:
            fields[key] = _unmarked(_text(fields[key]))
    for key in OPTIONS_KEYS:
        if isinstance(options := listed(fields.get(key)), list):
            fields[key] = options if set(map(type, options)) == {str} else [_text(option) for option in options]
    return fields


def _text(value: Any) -> Any:
    """An answer such as 2.5 or true is often saved as no text. Whole numbers stay, since they may be indices."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return json.dumps(value) if isinstance(value, bool | float) else value


def _unmarked(text: Any) -> Any:
    return _BOT_MARK.sub("", text) if isinstance(text, str) and ("<" in text or ":N:" in text) else text


def _cut_at_question_mark(said: str) -> tuple[str, str]:
    parts = re.split("[?\uff1f]+", said, maxsplit=1)
    if len(parts) != 2:
        raise LayoutError(f"{said[:80]!r} has no question mark between a question and its answer")
    return parts[0].strip(), parts[1].strip()


def _speaker(turn: Mapping[str, Any]) -> Any:
    return None if turn.get("question") is not None else turn.get("role") or turn.get("from") or turn.get("speaker")


def _paired_turns(turns: list[Mapping[str, Any]]) -> tuple[Any, list[Fields]]:
    """The image that a chat shows, if any, and its rounds. Turns that one speaker takes in a row are joined."""
    images: list[Any] = []
    rounds: list[Fields] = []
    for number, turn in enumerate(turns, 1):
        key = _SPEAKERS.get(str(_speaker(turn)).strip().lower())
        if key is None:
            raise LayoutError(f"turn {number}: the speaker {_speaker(turn)!r} is none of {', '.join(_SPEAKERS)}")
        if key == "instruction":
            continue
        content = next((turn[name] for name in ("content", "value", "text") if turn.get(name) is not None), None)
        if content is None:
            raise LayoutError(f"turn {number} has no 'content' and no 'value'")
        content = content.tolist() if hasattr(content, "tolist") else content
        parts = [fields_of(part) if isinstance(part, Mapping) else {"text": part} for part in _as_list(content)]
        images += [image for image in map(image_of, parts) if image is not None and image not in images]
        text = " ".join(str(_text(part["text"])) for part in parts if "text" in part)
        if key == "question" and (not rounds or "answer" in rounds[-1]):
            rounds.append({})
        if not rounds:
            raise LayoutError(f"turn {number} is an answer, but nothing has been asked")
        rounds[-1][key] = _IMAGE_MARK.sub(" ", f"{rounds[-1].get(key, '')} {text}").strip()
    return image_of({"images": images}), rounds


def _as_list(content: Any) -> list:
    return content if isinstance(content, list) else [content]
