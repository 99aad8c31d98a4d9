"""The model folder: config.json, tokenizer.json, model.safetensors and recipe.json. Nothing in it is ever run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import msgspec
from filelock import FileLock, Timeout

from dialoggraph.atomic import StrPath, write_bytes
from dialoggraph.data.io.json_files import decode, read_json_bytes
from dialoggraph.errors import InputError

if TYPE_CHECKING:
    from dialoggraph.nn.text.sentence_encoder import SentenceEncoder

FORMAT_VERSION = 2
CONFIG, TOKENIZER, WEIGHTS, RECIPE = FILES = "config.json", "tokenizer.json", "model.safetensors", "recipe.json"
SENTENCE_ENCODER, ANSWERER, LOCK = "sentence_encoder", "answerer", ".dialoggraph-lock"


class Config(msgspec.Struct):
    """Version 1 names no ``family``."""

    format_version: int
    settings: dict[str, Any]
    image: dict[str, Any] | None
    family: str | None = None


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def holds_model(path: Path) -> bool:
    """Whether the folder's config.json is one of ours, rather than another program's."""
    try:
        decode(read_json_bytes(path / CONFIG), Config, path)
    except InputError:
        return False
    return True


def weights_stamp(path: Path) -> tuple[int, int] | None:
    """Tells one writing of a folder's weights from another."""
    status = (path / WEIGHTS).stat() if (path / WEIGHTS).exists() else None
    return None if status is None else (status.st_size, status.st_mtime_ns)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs out of the folder. If it had to be made and stays empty, it is removed again."""
    if path.exists() and not path.is_dir():
        raise InputError.at(path, None, "it is a file, not a folder")
    made = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError.at(path, None, "another run is writing into it: wait for it, or use another folder") from None
    try:
        yield
    finally:
        with suppress(OSError):
            (path / LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


def write_sentence_encoder(path: StrPath, encoder: SentenceEncoder) -> None:
    """Its configuration and tokenizer. Its weights are among the model's."""
    with TemporaryDirectory() as scratch:
        encoder.describe_in(Path(scratch))
        files = {Path(path, SENTENCE_ENCODER, file.name): file.read_bytes() for file in Path(scratch).iterdir()}
    for file, content in files.items():
        write_bytes(file, content)
    for stale in set(Path(path, SENTENCE_ENCODER).iterdir()) - set(files):  # of an overwritten model
        stale.unlink()


def family_of_version_1(settings: dict[str, Any]) -> str:
    """Version 1 had one set of settings for all models, and told them apart by task and reasoner."""
    is_bot = settings.get("reasoner") in ("hierarchical", "recap")
    if settings.get("task") == "guess":
        return "questioner" if is_bot else "graph-guesser"
    return "answerer" if is_bot else "graph"
