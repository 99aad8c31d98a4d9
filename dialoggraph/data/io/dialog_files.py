"""Dialogs from any file, table or list to a Corpus, and a Corpus to the official layout or JSON Lines."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.cache import cached
from dialoggraph.data.corpus import ABSENT, TASKS, Corpus, Task
from dialoggraph.data.dialog import Dialog
from dialoggraph.data.io import json_files
from dialoggraph.data.io.entries import records_of_entries
from dialoggraph.data.io.json_files import MAX_RECORD_VALUES, Json, decode, is_list, items, members
from dialoggraph.data.io.layouts import IMAGE_KEYS, ROUNDS_KEYS, key_of
from dialoggraph.data.io.packed_files import first_bytes, inner_suffix, is_archive_of_several, writing_packed
from dialoggraph.data.io.records import MAX_OPTIONS, Record, Round, Text, corpus_from_records, opening_of, record_of
from dialoggraph.data.io.tables import PARQUET_MAGIC, csv_rows, frame_rows, parquet_rows
from dialoggraph.errors import InputError
from dialoggraph.outputs import Kind, check_output, paths_of

CACHED_FROM_BYTES = 2**20
# A DataFrame is an iterable too.
DialogSource = Corpus | StrPath | Iterable[Dialog | Mapping[str, Any]] | Mapping[str, Any]
DIALOGS = Kind("a dialog file", lambda path: not is_archive_of_several(path) and bool(_read_file(path)))
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
_IN_MEMORY = "the dialogs"


def read_dialogs(source: DialogSource, bare: bool = False) -> Corpus:
    """Read dialogs in any known layout. Large files are cached by their content.

    Args:
        source: A file of JSON, JSON Lines, CSV, TSV or Parquet; a DataFrame; a list of `Dialog` objects or of
            dicts; a dict such as `json.load` makes of a dialog file; or a corpus, which is returned as it is.
        bare: Whether a `Dialog` may be a caption alone.
    """
    if isinstance(source, Corpus):
        return source
    if isinstance(source, str | os.PathLike):
        return replace(_read_file(source), source=os.fspath(source), inputs=paths_of(source))
    if isinstance(source, Mapping) and "data" in source:
        try:
            return _parse_json(msgspec.json.encode(source), _IN_MEMORY)
        except TypeError as error:
            raise InputError.at(_IN_MEMORY, None, str(error)) from None
    if hasattr(source, "notna") and hasattr(source, "columns"):
        return _gathered(frame_rows(source), _IN_MEMORY)
    given: Any = [source] if isinstance(source, Mapping) or not isinstance(source, Iterable) else source
    if isinstance(source, Mapping) and _lists_dialogs(source):
        given = source["dialogs"]
    return _gathered(((f"dialog {number}", entry) for number, entry in enumerate(given, 1)), _IN_MEMORY, bare)


def _read_file(path: StrPath) -> Corpus:
    first_bytes(path)
    if not CACHED_FROM_BYTES <= Path(path).stat().st_size <= json_files.MAX_BYTES:
        return _parse(path)
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return cached(Corpus, digest, lambda: _parse(path))


def _parse(path: StrPath) -> Corpus:
    source = os.fspath(path)
    if first_bytes(path).startswith(PARQUET_MAGIC):
        return _gathered(parquet_rows(path), source)
    content = json_files.read_json_bytes(path)
    return _parse_json(content, source) if is_json(content) else _gathered(csv_rows(content, path), source)


def is_json(content: bytes | bytearray) -> bool:
    """Whether a text starts as JSON does, and not as a table or a title above one."""
    return bool(re.match(rb"\s*+(?:\{|\[\s*+(?![A-Za-z][\w ]*\]))", content))


def _parse_json(content: bytes | bytearray, source: str) -> Corpus:
    if json_files.is_json_lines(content):
        return _gathered(_decoded(json_files.lines(content), dict, source), source)
    if is_list(content):
        return _gathered(_decoded(items(content, source, "dialog"), dict, source), source)
    top = members(content, source)
    if "data" in top and bytes(memoryview(top["data"])[:4]) != b"null":
        top = {"dialogs": top["data"]} if is_list(top["data"]) else members(top["data"], source, "data")
    elif not _lists_dialogs(top):
        if {key_of(key) for key in top}.isdisjoint((*ROUNDS_KEYS, "dialogs", "question", "questions")):
            raise InputError.at(source, None, "it holds no dialogs: there is no `data` and no `dialog` key")
        return _gathered(_decoded([("dialog 1", content)], dict, source), source)
    if "dialogs" not in top:
        raise InputError.at(source, "data", "it has no key 'dialogs'")
    # Dialogs stay raw until their turn: as Python lists, the official train file's options take 5 GB.
    dialogs = items(top["dialogs"], source, "dialog")
    questions, answers = (decode(top.get(f"{t}s", b"null"), list[Text] | None, source, f"{t}s") for t in TASKS[::-1])
    if (questions is None) != (answers is None):
        raise InputError.at(source, "data", "it must have both 'questions' and 'answers', or neither")
    if questions is None:
        return _gathered(_decoded(dialogs, dict, source), source)
    records = (record for _, record in _decoded(dialogs, Record[int], source))
    return corpus_from_records(records, source, questions, answers, MAX_OPTIONS)


def _lists_dialogs(top: Mapping[str, Any]) -> bool:
    """Whether an object is a whole file's list of dialogs, rather than one image with its own."""
    return "dialogs" in top and {key_of(key) for key in top}.isdisjoint(IMAGE_KEYS)


def _decoded(places: Iterable[tuple[str, Json]], shape: Any, source: str) -> Iterator[tuple[str, Any]]:
    return ((place, decode(raw, shape, source, place, MAX_RECORD_VALUES)) for place, raw in places)


def _gathered(entries: Iterable[tuple[str, Any]], source: str, bare: bool = False) -> Corpus:
    records = records_of_entries(entries, source)
    return corpus_from_records(map(opening_of, records) if bare else records, source, max_options=MAX_OPTIONS)


def check_dialogs_output(path: StrPath, *inputs: object, overwrite: bool = False) -> None:
    """Refuse a path to which `write_dialogs` would not write. The arguments are those of `check_output`."""
    check_output(path, DIALOGS, *inputs, overwrite=overwrite)
    if inner_suffix(path) in _TABLE_SUFFIXES:
        raise InputError.at(path, None, "dialogs are written as JSON: name a .json or a .jsonl file")


def write_dialogs(corpus: DialogSource, path: StrPath, *, overwrite: bool = False) -> None:
    """Write dialogs with their candidates.

    Args:
        corpus: Anything that `read_dialogs` takes.
        path: The file. A .jsonl gets JSON Lines with every text spelled out, and any other the official v1.0
            layout. A further .gz or .zip packs it. It may not be the file that the dialogs were read from.
        overwrite: Whether to replace an existing file that holds no dialogs.
    """
    corpus = read_dialogs(corpus)
    check_dialogs_output(path, corpus, overwrite=overwrite)
    if inner_suffix(path) == ".jsonl":
        records = (record_of(dialog, number) for number, dialog in enumerate(corpus))
        json_files.write_records(path, (msgspec.structs.replace(r, built_candidates=corpus.built) for r in records))
        return
    pools = {task: _pool(corpus, task) for task in TASKS}
    with writing_packed(path) as file:
        file.write(b'{"version":"1.0","data":{')
        for task, (texts, _) in pools.items():
            file.write(b'"%bs":%b,' % (task.encode(), msgspec.json.encode(texts)))
        file.write(b'"dialogs":[')
        for dialog in range(len(corpus)):
            rounds = [
                _pooled_round(corpus, round_, pools["question"][1], pools["answer"][1])
                for round_ in range(*corpus.round_ptr[dialog : dialog + 2])
            ]
            record = Record(corpus.image_id(dialog), corpus.texts[corpus.caption[dialog]], rounds, corpus.built)
            file.write((b"," if dialog else b"") + msgspec.json.encode(record))
        file.write(b"]}}")


def _pool(corpus: Corpus, task: Task) -> tuple[list[str], np.ndarray]:
    """The questions or answers in use, and each text id's position among them."""
    said = corpus.answer if task == "answer" else corpus.question
    used = np.zeros(len(corpus.texts), bool)
    used[said[said != ABSENT]] = True
    used[corpus.candidates(task).options.values] = True
    return [corpus.texts[text] for text in np.flatnonzero(used).tolist()], np.cumsum(used) - 1


def _pooled_round(corpus: Corpus, round_: int, questions: np.ndarray, answers: np.ndarray) -> Round[int]:
    def ranked(task: Task, pool: np.ndarray) -> tuple[list[int] | None, int | None]:
        candidates = corpus.candidates(task)
        target = int(candidates.target[round_])
        return pool[candidates.options[round_]].tolist() or None, None if target == ABSENT else target

    entry = Round(int(questions[corpus.question[round_]]))
    if corpus.answer[round_] != ABSENT:
        entry.answer = int(answers[corpus.answer[round_]])
    entry.answer_options, entry.gt_index = ranked("answer", answers)
    entry.question_options, entry.question_gt_index = ranked("question", questions)
    return entry
