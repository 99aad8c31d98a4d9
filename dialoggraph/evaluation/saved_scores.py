"""Scoring with a slow ranker: each piece of work is saved as it is done, so that an interrupted run can go on."""

import json
import logging
import sqlite3
import sys
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path

import numpy as np
from tqdm import tqdm

from dialoggraph.atomic import StrPath
from dialoggraph.data.cache import cache_folder
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware
from dialoggraph.models.outputs import Scored
from dialoggraph.models.ranker import Ranker
from dialoggraph.outputs import Kind
from dialoggraph.processes import Processes
from dialoggraph.vision.source import ImageSource

_TABLE = "dialoggraph_scores"

log = logging.getLogger(__name__)


def _holds_scores(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(2**16)
    return start.startswith(b"SQLite format 3") and _TABLE.encode() in start


SAVED_SCORES = Kind("a file of saved scores", _holds_scores)


class SavedScores:
    """Scores in SQLite, under a digest of what was scored. Several processes can share the file.

    Args:
        path: The file, or None for the ranker's own in the cache, without which a run goes on if it must.
        identity: A text that changes whenever the ranker's scores could.
    """

    def __init__(self, path: StrPath | None, identity: str | None) -> None:
        self._is_optional = path is None
        self._is_usable = True
        name = sha256(str(identity).encode()).hexdigest()
        self.path = cache_folder() / "scores" / f"{name}.sqlite" if path is None else Path(path)
        with suppress(OSError):  # reported when the file is opened
            if path is None:
                cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self._execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (key BLOB PRIMARY KEY, scores BLOB)")

    def get(self, key: bytes) -> np.ndarray | None:
        """Return the scores that were saved under a key, if any were."""
        row = self._execute(f"SELECT scores FROM {_TABLE} WHERE key = ?", key)
        return None if row is None else np.frombuffer(row[0], "<f8")

    def put(self, key: bytes, scores: np.ndarray) -> None:
        """Save scores, all or none."""
        self._execute(f"INSERT OR REPLACE INTO {_TABLE} VALUES (?, ?)", key, scores.astype("<f8").tobytes())

    def _execute(self, statement: str, *values: bytes) -> tuple[bytes] | None:
        if not self._is_usable:
            return None
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                return database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            if not self._is_optional:
                raise InputError.at(self.path, None, f"scores cannot be saved there: {error}") from None
            log.warning("Scores cannot be saved in %s (%s), so this run cannot be resumed", self.path, error)
            self._is_usable = False
            return None


def score_resumably(
    ranker: Ranker, corpus: Corpus, rounds: np.ndarray, images: ImageSource, hardware: Hardware, path: StrPath | None
) -> Scored:
    """Score ascending rounds, except those whose scores were saved. Under ``torchrun`` the processes take turns.

    Args:
        ranker: A ranker with an ``identity`` as for `SavedScores`, or any other if there is a ``path``. If it
            has ``shares_work`` set, it is given a dialog at a time, and otherwise a round. If it has
            ``examples``, that says how much of each round it reads.
        corpus: The dialogs, with their candidates.
        rounds: ``[R]``, rows of the corpus's rounds.
        images: The dialogs' features or photos.
        hardware: Where to compute.
        path: The file for the scores. By default it is in the cache.
    """
    processes = Processes.join(hardware.device)
    identity = getattr(ranker, "identity", None)
    saved = SavedScores(path, identity)
    # Rounds that share work are saved together, so that a resumed run repeats the last bits too.
    starts = np.flatnonzero(np.diff(corpus.dialog_of[rounds] if getattr(ranker, "shares_work", False) else rounds)) + 1
    pieces = np.split(rounds, starts)
    own = range(processes.rank, len(pieces), processes.count)

    def score(number: int) -> np.ndarray:
        scores = ranker.score_rounds(corpus, pieces[number], images, hardware).scores
        check_scores(corpus, pieces[number], scores)
        return scores.values.astype(float)

    setting = f"{identity} {hardware.device.type} {hardware.precision}"
    keys = {number: _key(ranker, corpus, pieces[number], images, setting) for number in own}
    done = {number: scores for number in own if (scores := saved.get(keys[number])) is not None}
    if done and identity is None:
        # Nothing says what a function computes, so it is asked again for one round.
        number = max(done)
        if not np.allclose(score(number), done[number], rtol=1e-3, atol=1e-6):
            cause = f"its scores for {corpus.place(pieces[number][0])} are not this ranker's; name another file"
            raise InputError.at(saved.path, None, cause)
    before = sum(len(pieces[number]) for number in done)
    if before:
        log.info("The scores of %d rounds were saved earlier, in %s", before, saved.path)
    total = sum(len(pieces[number]) for number in own)
    display = {"delay": 2, "mininterval": 1 if sys.stderr.isatty() else 60, "disable": not processes.is_main}
    with tqdm(desc="Scoring", total=total, initial=before, unit="round", **display) as progress:
        for number in own:
            if number not in done:
                done[number] = score(number)
                saved.put(keys[number], done[number])
                progress.update(len(pieces[number]))
    everyone = {number: scores for part in processes.gather(done) for number, scores in part.items()}
    lengths = corpus.candidates(ranker.task).options.lengths[rounds]
    return Scored.alone(Ragged(np.concatenate([everyone[number] for number in range(len(pieces))]), pointers(lengths)))


def check_scores(corpus: Corpus, rounds: np.ndarray, scores: Ragged) -> None:
    """Raise an `InputError` that names the first of these rounds with a NaN among its scores."""
    for value in np.flatnonzero(np.isnan(scores.values))[:1]:
        raise InputError.at(corpus.source, corpus.place(rounds[scores.row_of_value[value]]), "a score is NaN")


def _key(ranker: Ranker, corpus: Corpus, rounds: np.ndarray, images: ImageSource, setting: str) -> bytes:
    """A digest of all that the ranker is given for some rounds of one dialog."""
    if hasattr(ranker, "examples"):
        examples = ranker.examples(corpus, rounds, images)
    else:
        examples = [ranker.example(corpus, round_, images) for round_ in rounds]
    texts = [(one.dialog.caption, one.dialog.history, one.question, one.candidates) for one in examples]
    image_id = examples[0].image_id
    photo = images.photos.digest(image_id) if images.photos is not None and image_id in images.photos else None
    features = images.features.digest([image_id]) if images.features and image_id in images.features else None
    return sha256(json.dumps([setting, texts, image_id, photo, features]).encode()).digest()
