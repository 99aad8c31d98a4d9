"""From runs to a table of their metrics over seeds, and from there to a file."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dialoggraph.atomic import StrPath, write_bytes
from dialoggraph.data.images.feature_files import FeatureSource
from dialoggraph.data.images.photos import PhotoSource
from dialoggraph.data.io.dialog_files import DialogSource, read_dialogs
from dialoggraph.errors import InputError
from dialoggraph.evaluation.evaluator import evaluate
from dialoggraph.evaluation.games import Games
from dialoggraph.evaluation.metrics import rank_metrics
from dialoggraph.evaluation.results import Evaluation
from dialoggraph.evaluation.scoring import score
from dialoggraph.evaluation.tables.formats import TABLE
from dialoggraph.evaluation.tables.table import Table
from dialoggraph.hardware import Precision
from dialoggraph.outputs import PLOT, check_output, paths_of
from dialoggraph.viz.figure import FIGURE_SUFFIXES, save_figure
from dialoggraph.viz.table_plot import plot_table
from dialoggraph.workflows.training.seeds import seed_runs

_AS_TEXT = {".md": Table.markdown, ".csv": Table.csv, ".tex": Table.latex}

log = logging.getLogger(__name__)


def table(
    runs: Sequence[StrPath] | Mapping[str, Any],
    dialogs: DialogSource,
    features: FeatureSource | None = None,
    *,
    images: PhotoSource | None = None,
    dense: StrPath | None = None,
    confidence: float = 0.95,
    device: str = "auto",
    precision: Precision = "auto",
) -> Table:
    """Evaluate several models, each over its seeds, and compare each with the first. Guessers count after the dialog.

    Args:
        runs: Folders that `train_seeds` wrote, single models or ranks files. A mapping gives each row its name, and
            its value may also be a function, an `Evaluation`, or a list with one of these for each seed.
        dialogs: A file of dialogs, or whatever else `read_dialogs` takes.
        features: The images' features.
        images: A folder with the photos.
        dense: Relevance annotations, for NDCG.
        confidence: How often an interval should hold the true value.
        device: "auto" for a GPU if there is one, "cpu", "cuda" or "cuda:N".
        precision: "auto" for bf16 where the hardware has it, "fp32" or "bf16".
    """
    named = runs if isinstance(runs, Mapping) else _named([runs] if isinstance(runs, str | os.PathLike) else runs)
    seeds = {name: _seeds_of(run) for name, run in named.items()}
    corpus = read_dialogs(dialogs)

    def result_of(run: Any) -> Evaluation | Games:
        if isinstance(run, Evaluation | Games):
            return run
        if isinstance(run, str | os.PathLike):
            if Path(run).is_file():
                return score(run, corpus, dense=dense)
            log.info("Evaluating %s", run)
        return evaluate(run, corpus, features, images=images, dense=dense, device=device, precision=precision)

    terms: dict[str, list[dict[str, np.ndarray]]] = {name: [] for name in seeds}
    first_ranked = None
    dialog = np.zeros(0)
    for name, run in ((name, run) for name, own in seeds.items() for run in own):
        ranked, dialog, own_terms = _terms(result_of(run))
        if ranked != (first_ranked := first_ranked or ranked):
            raise InputError(f"{name} and {next(iter(seeds))} do not rank the same things for the same rounds")
        terms[name].append(own_terms)
    return replace(Table.of(terms, dialog, confidence), inputs=paths_of(seeds, corpus, features, images, dense))


def write_table(table: Table, path: StrPath, *, overwrite: bool = False) -> None:
    """Write a table as text or as a figure.

    Args:
        table: What `table` returned.
        path: A file whose name ends in .md, .csv, .tex, .png, .pdf or .svg.
        overwrite: Whether to replace a file that is not such a table.
    """
    check_table_output(path, table, overwrite=overwrite)
    if as_text := _AS_TEXT.get(Path(path).suffix.lower()):
        write_bytes(path, f"{as_text(table)}\n".encode(errors="replace"))
    else:
        save_figure(plot_table(table), path, overwrite=overwrite)


def check_table_output(path: StrPath, *inputs: object, overwrite: bool) -> None:
    """Refuse, before any work, a file that cannot hold a table or that would be lost."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*_AS_TEXT, *FIGURE_SUFFIXES):
        raise InputError.at(path, None, f"a table's name must end in one of {', '.join([*_AS_TEXT, *FIGURE_SUFFIXES])}")
    check_output(path, TABLE if suffix in _AS_TEXT else PLOT, *inputs, overwrite=overwrite)


def _named(runs: Sequence[StrPath]) -> dict[str, StrPath]:
    """By the last parts of their paths, or by whole paths where those would not tell them apart."""
    if not all(isinstance(run, str | os.PathLike) for run in runs):
        raise InputError("`runs` must be folders or files, or else a mapping that gives each its name")
    for names in [Path(run).name or str(run) for run in runs], list(map(str, runs)):
        if len(set(names)) == len(runs):
            return dict(zip(names, runs, strict=True))
    raise InputError("a run is given twice")


def _seeds_of(run: Any) -> list[Any]:
    if isinstance(run, list | tuple):
        return list(run)
    return (isinstance(run, str | os.PathLike) and seed_runs(run)) or [run]


def _terms(result: Evaluation | Games) -> tuple[object, np.ndarray, dict[str, np.ndarray]]:
    """What was ranked, each term's dialog, and the terms."""
    if isinstance(result, Evaluation):
        return result.submission.ranked(), result.dialog_of_term, result.terms
    ranked = result.dialogs.image_keys, len(result.pool)
    return ranked, np.arange(len(result.ranks)), rank_metrics(result.ranks[:, -1].astype(float))
