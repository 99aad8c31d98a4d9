"""One model trained with several seeds, in the subfolders of one folder."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dialoggraph.atomic import StrPath
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.errors import InputError
from dialoggraph.models.folder import CONFIG
from dialoggraph.training.checkpoint import CHECKPOINT, read_progress
from dialoggraph.workflows.train import train

MAX_SEEDS = 1000

log = logging.getLogger(__name__)


def train_seeds(dialogs: DialogSource, out: StrPath, seeds: int | Sequence[int] = 3, **options: Any) -> list[Path]:
    """Train a model once for each seed, into ``out/seed-N``, and return those folders. `table` reads ``out``.

    Args:
        dialogs: A file of dialogs, or whatever else `read_dialogs` takes.
        out: The folder for all the runs.
        seeds: How many seeds, counted from 0, or the seeds themselves.
        options: The other arguments of `train`. With ``resume=True``, finished runs are kept.
    """
    chosen = range(seeds) if isinstance(seeds, int) else seeds
    if not 1 <= len(chosen) <= MAX_SEEDS or len(set(chosen)) < len(chosen):
        raise InputError(f"`seeds` must name 1 to {MAX_SEEDS} different seeds")
    for name in options.keys() & {"seed", "model"}:
        raise InputError(f"`seeds` and `{name}` exclude each other")
    if (Path(out) / CONFIG).exists():
        raise InputError.at(out, None, "it holds a single model: use another `out`")
    corpus = read_dialogs(dialogs)
    folders = [Path(out) / f"seed-{seed}" for seed in chosen]
    for seed, folder in zip(chosen, folders, strict=True):
        log.info("Seed %s, into %s", seed, folder)
        train(corpus, folder, seed=seed, **options)
    return folders


def seed_runs(folder: StrPath) -> list[Path]:
    """Return the runs that `train_seeds` wrote into a folder, once they are known to differ in the seed alone."""
    runs = [] if (Path(folder) / CONFIG).exists() else sorted(filter(Path.is_dir, Path(folder).glob("seed-*")))
    facts = {run: _facts(run) for run in runs if (run / CHECKPOINT).exists()}
    first = next(iter(facts), None)
    for run, own in facts.items():
        for name, value in own.items():
            if first and facts[first].get(name) != value:
                cause = f"{first.name} and {run.name} differ in their {name}, so they are not seeds of one model"
                raise InputError.at(folder, None, f"{cause}. Resume a run that is unfinished, or move it away")
    return runs


def _facts(run: Path) -> dict[str, Any]:
    progress = read_progress(run / CHECKPOINT)
    return progress.settings | progress.inputs | {"seed": None, "dialogs": progress.data, "steps": progress.step}
