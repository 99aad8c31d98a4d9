"""Every layout of dialog file to a Corpus, and a Corpus to the official layout."""

import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator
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
from dialoggraph.data.io.json_files import decode, first_bytes, read_json_bytes, writing_json
from dialoggraph.data.io.records import Record, Round, Text, corpus_from_records, corpus_of_openings, records_of
from dialoggraph.errors import InputError
from dialoggraph.outputs import Kind, check_output, paths_of

CACHED_FROM_BYTES = 2**20
DialogSource = Corpus | StrPath | Iterable[Dialog]


class _Pools(msgspec.Struct):
    # Dialogs stay raw until their turn: as Python lists, the official train file's options take 5 GB.
    dialogs: list[msgspec.Raw]
    questions: list[Text] | None = None
    answers: list[Text] | None = None


class _Document(msgspec.Struct):
    data: _Pools | None = None
    dialog: msgspec.Raw = msgspec.Raw()


def read_dialogs(source: DialogSource, bare: bool = False) -> Corpus:
    """A Corpus from a file in any known layout, or from `Dialog` objects. Large files are cached by content.

    With ``bare``, a `Dialog` may be a caption alone.
    """
    if isinstance(source, Corpus):
        return source
    if not isinstance(source, str | os.PathLike):
        return corpus_of_openings(source) if bare else corpus_from_records(records_of(source), "the dialogs")
    first_bytes(source)
    if not CACHED_FROM_BYTES <= Path(source).stat().st_size <= json_files.MAX_BYTES:
        return replace(_parse(source), inputs=paths_of(source))
    with Path(source).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return replace(cached(Corpus, digest, lambda: _parse(source)), source=os.fspath(source), inputs=paths_of(source))


def _parse(path: StrPath) -> Corpus:
    content, source = read_json_bytes(path), os.fspath(path)
    if is_json_lines(content):
        lines = ((f"line {number}", line) for number, line in enumerate(io.BytesIO(content), 1) if line.strip())
        return corpus_from_records(_decoded(lines, Record[Text], path), source)
    document = decode(content, _Document | list[msgspec.Raw], path)
    if isinstance(document, list):
        pools = _Pools(document)
    elif document.data is None and not len(document.dialog):
        raise InputError.at(path, None, "it holds no dialogs: there is no `data` and no `dialog` key")
    else:
        pools = document.data or _Pools([msgspec.Raw(content)])
    if (pools.questions is None) != (pools.answers is None):
        raise InputError.at(path, "data", "it must have both `questions` and `answers`, or neither")
    dialogs = ((f"dialog {number}", raw) for number, raw in enumerate(pools.dialogs, 1))
    shape = Record[Text] if pools.questions is None else Record[int]
    return corpus_from_records(_decoded(dialogs, shape, path), source, pools.questions, pools.answers)


def is_json_lines(content: bytes | bytearray) -> bool:
    """Whether a whole object on the first line has something after it."""
    start = re.match(rb"\s*\{", content)
    end = content.find(b"\n", start.end()) if start else -1
    return (
        end > 0
        and content[max(end - 64, 0) : end].rstrip().endswith(b"}")
        and bool(re.compile(rb"\s*[^\s,\]}]").match(content, end))
    )


def _decoded(places: Iterable[tuple[str, Any]], shape: Any, path: StrPath) -> Iterator[Record]:
    return (decode(raw, shape, path, place) for place, raw in places)


DIALOGS = Kind("a dialog file", lambda path: bool(read_dialogs(path)))


def write_dialogs(corpus: DialogSource, path: StrPath, *, overwrite: bool = False) -> None:
    """Write the official v1.0 layout; packed if ``path`` ends in .gz or .zip."""
    corpus = read_dialogs(corpus)
    check_output(path, DIALOGS, corpus, overwrite=overwrite)
    pools = {task: _pool(corpus, task) for task in TASKS}
    with writing_json(path) as file:
        file.write(b'{"version":"1.0","data":{')
        for task, (texts, _) in pools.items():
            file.write(b'"%bs":%b,' % (task.encode(), msgspec.json.encode(texts)))
        file.write(b'"dialogs":[')
        for dialog in range(len(corpus)):
            rounds = [
                _pooled_round(corpus, round_, pools["question"][1], pools["answer"][1])
                for round_ in range(*corpus.round_ptr[dialog : dialog + 2])
            ]
            record = Record(corpus.image_id(dialog), corpus.texts[corpus.caption[dialog]], rounds)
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
