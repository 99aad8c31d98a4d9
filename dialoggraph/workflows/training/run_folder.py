"""The folder that a training run writes: the model, the checkpoint, metrics and a learning curve."""

import gc
import logging
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from dialoggraph.atomic import StrPath, remove_leftovers, replacing, write_bytes
from dialoggraph.errors import InputError, TrainingError
from dialoggraph.models import folder as model_folder
from dialoggraph.processes import Processes
from dialoggraph.training.checkpoint import CHECKPOINT, History, Progress, read_progress
from dialoggraph.training.trainer import BEST
from dialoggraph.viz import plot_learning_curve, save_figure

METRICS, CURVE, EVENTS, REPLACEMENT = "metrics.csv", "learning_curve.png", "tensorboard", "unfinished-replacement"
PARTS = (BEST, model_folder.ANSWERER)
SECONDS_BETWEEN_CURVES = 10

log = logging.getLogger(__name__)


class RunFolder:
    """Claims ``out`` for one run, and harms nothing that is there.

    A run that replaces another is trained in a folder inside ``out``, and takes the old one's place at its end.

    Attributes:
        path: Where the run is written for now.
        saved: The checkpoint to go on from, if any.
    """

    def __init__(self, out: StrPath, processes: Processes, tensorboard: bool = False) -> None:
        if tensorboard and find_spec("tensorboard") is None:
            raise InputError(
                'TensorBoard is not installed: in a clone of dialoggraph, run pip install ".[tensorboard]"'
            )
        self.out = self.path = Path(out)
        self.saved: Progress | None = None
        self._processes = processes
        self._tensorboard = tensorboard
        self._drawn_at = -float("inf")

    @contextmanager
    def claimed(self, *, resume: bool, overwrite: bool, starts: Iterable[StrPath] = ()) -> Iterator[None]:
        """Hold the folder while the block trains into `path`. ``starts`` are the folders of models that it reads."""
        if resume and overwrite:
            raise InputError("`resume` and `overwrite` exclude each other")
        for start in starts:
            if Path(start).resolve() in [(self.out / name).resolve() for name in ("", *PARTS)]:
                raise InputError.at(start, None, "it is the model to start from: choose another `out`")
        is_main = self._processes.is_main
        with model_folder.locked(self.out) if is_main else nullcontext():
            self._choose_path(resume, overwrite)
            self._processes.gather(None)  # all must have seen the folder before the main process writes to it
            try:
                yield
            except TrainingError:
                if is_main and self.path != self.out:  # it would diverge again, and the old run is whole
                    self._drop_replacement()
                raise
            if is_main and self.path != self.out:
                self._replace_old_run()
        self._processes.gather(None)

    def prepare(self) -> None:
        """Clear away what unfinished runs left, once nothing can refuse this one any more."""
        if not self._processes.is_main:
            return
        if self.saved is None:
            self._drop_replacement()
        if self.path != self.out:
            log.info("The run in %s stays until this one has finished in %s", self.out, self.path)
        self.path.mkdir(exist_ok=True)
        for name in ("", *PARTS):
            remove_leftovers(self.path / name)

    def report(self, history: History, last: bool) -> None:
        table = pd.DataFrame(history)
        write_bytes(self.path / METRICS, table.to_csv(index=False).encode())
        if last or time.monotonic() - self._drawn_at > SECONDS_BETWEEN_CURVES:
            save_figure(plot_learning_curve(table), self.path / CURVE, overwrite=True)
            gc.collect()  # a figure is a cycle holding its pixels, and training makes too few objects to trigger this
            self._drawn_at = time.monotonic()
        if self._tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            step = int(history[-1]["step"])
            with SummaryWriter(str(self.out / EVENTS), purge_step=step) as writer:
                for name, value in history[-1].items():
                    writer.add_scalar(name, value, step)

    def _choose_path(self, resume: bool, overwrite: bool) -> None:
        replacement = self.out / REPLACEMENT
        for path in (replacement, self.out) if resume else ():
            if (path / CHECKPOINT).exists():
                self.path, self.saved = path, read_progress(path / CHECKPOINT)
                return
        if strangers := _strangers(self.out):
            names = ", ".join(str(file.relative_to(self.out)) for file in strangers)
            raise InputError.at(self.out, None, f"its {names} would be lost, and are not this run's: use another `out`")
        if found := [str(file.relative_to(self.out)) for file in _files_of(self.out)]:
            if not overwrite:
                way_out = "`resume=True` to go on, or " if CHECKPOINT in found else ""
                cause = f"it already holds a run ({', '.join(found)}): use {way_out}another `out`, or `overwrite=True`"
                lack = f"there is no {CHECKPOINT} to resume; " if resume else ""
                raise InputError.at(self.out, None, lack + cause)
            self.path = replacement

    def _replace_old_run(self) -> None:
        """By copies, so that a run which dies in the middle is still whole in `path` and resumes to here."""
        new = {self.out / file.relative_to(self.path): file for file in self.path.rglob("*") if file.is_file()}
        for target, file in new.items():
            with replacing(target) as scratch:
                shutil.copy2(file, scratch)
        _delete([file for file in _files_of(self.out) if file not in new], self.out)
        self._drop_replacement()

    def _drop_replacement(self) -> None:
        replacement = self.out / REPLACEMENT
        if replacement.is_dir():
            (replacement / CHECKPOINT).unlink(missing_ok=True)  # first, so that no remainder is ever resumed
            shutil.rmtree(replacement)


def _files_of(path: Path) -> list[Path]:
    """The files there that have the names of a run's."""
    files = [path / name for name in (*model_folder.FILES, METRICS, CURVE, CHECKPOINT) if (path / name).exists()]
    if model_folder.holds_model(path):
        files += (path / model_folder.SENTENCE_ENCODER).glob("*")
    return files + [file for name in PARTS if (path / name).is_dir() for file in _files_of(path / name)]


def _strangers(path: Path) -> list[Path]:
    """Those of `_files_of` that some other program or a person wrote."""
    has_checkpoint = False
    with suppress(InputError):
        has_checkpoint = read_progress(path / CHECKPOINT) is not None
    has_metrics = (path / METRICS).is_file() and (path / METRICS).read_bytes().startswith(b"epoch,step,seconds,")
    has_model = model_folder.holds_model(path) or (has_checkpoint and not (path / model_folder.CONFIG).exists())
    is_ours = dict.fromkeys(model_folder.FILES, has_model) | {METRICS: has_metrics, CURVE: has_metrics}
    is_ours[CHECKPOINT] = has_checkpoint or has_model
    own = [path / name for name, ours in is_ours.items() if not ours and (path / name).exists()]
    parts = [path / name for name in PARTS if (path / name).is_dir()]
    # A part has no checkpoint. A folder of that name which has one is a run of its own.
    runs = [part for part in parts if (part / CHECKPOINT).exists()]
    return own + runs + [file for part in parts for file in _strangers(part)]


def _delete(files: list[Path], root: Path) -> None:
    """The files, and the folders below ``root`` that this leaves empty."""
    for file in files:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            for folder in file.relative_to(root).parents[:-1]:
                (root / folder).rmdir()
