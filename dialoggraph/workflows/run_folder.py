"""The folder that a training run writes: the model, the checkpoint, metrics and a learning curve."""

import gc
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from dialoggraph.atomic import StrPath, remove_leftovers, write_bytes
from dialoggraph.errors import InputError
from dialoggraph.models import folder as model_folder
from dialoggraph.training.checkpoint import CHECKPOINT
from dialoggraph.training.trainer import History
from dialoggraph.viz import plot_learning_curve, save_figure

METRICS, CURVE, EVENTS = "metrics.csv", "learning_curve.png", "tensorboard"
# The checkpoint is written first and deleted last, so a half-made run is always one that can be resumed.
FILES = (*model_folder.FILES, METRICS, CURVE, CHECKPOINT)


@dataclass(frozen=True)
class RunFolder:
    path: Path
    tensorboard: bool = False

    def check(self, *, resume: bool, overwrite: bool, init: StrPath | None, answerer: StrPath | None) -> bool:
        """Refuse to harm an earlier run. Returns whether there is a checkpoint to go on from."""
        if self.tensorboard and find_spec("tensorboard") is None:
            raise InputError("TensorBoard is not installed: install dialoggraph's `tensorboard` extra")
        if resume and overwrite:
            raise InputError("--resume and --overwrite exclude each other")
        if self.path.exists() and not self.path.is_dir():
            raise InputError.at(self.path, None, "it is a file, not a folder")
        more = () if answerer is None else (model_folder.ANSWERER,)
        for start in (init, answerer):
            if start is not None and Path(start).resolve() in [(self.path / name).resolve() for name in ("", *more)]:
                raise InputError.at(start, None, "it is the model to start from: choose another --out")
        if resume and (self.path / CHECKPOINT).exists():
            return True
        found = [name for name in (*FILES, *more) if (self.path / name).exists()]
        if found and not overwrite:
            way_out = "--resume to go on, or " if CHECKPOINT in found else ""
            cause = f"it already holds a run ({', '.join(found)}): use {way_out}another --out, or --overwrite"
            raise InputError.at(self.path, None, f"there is no {CHECKPOINT} to resume; {cause}" if resume else cause)
        return False

    def prepare(self, *, keep_run: bool) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        remove_leftovers(self.path)
        for name in () if keep_run else FILES:
            (self.path / name).unlink(missing_ok=True)

    def report(self, history: History) -> None:
        table = pd.DataFrame(history)
        write_bytes(self.path / METRICS, table.to_csv(index=False).encode())
        save_figure(plot_learning_curve(table), self.path / CURVE)
        gc.collect()  # a figure is a cycle holding its pixels, and training makes too few objects to trigger this
        if self.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            step = int(history[-1]["step"])
            with SummaryWriter(str(self.path / EVENTS), purge_step=step) as writer:
                for name, value in history[-1].items():
                    writer.add_scalar(name, value, step)
