"""Flags that several commands share, and what they stand for."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

import dialoggraph as dg
from dialoggraph import outputs

if TYPE_CHECKING:
    from dialoggraph.data.images.features import Features


def add_hardware(parser: argparse.ArgumentParser, precision: str = "auto") -> None:
    """Add ``--device``, and ``--precision`` with the given default."""
    parser.add_argument("--device", default="auto", help="auto (a GPU if there is one), cpu, cuda or cuda:N")
    parser.add_argument(
        "--precision",
        choices=("auto", "fp32", "bf16"),
        default=precision,
        help=f"auto is bf16 where the hardware has it (default: {precision})",
    )


def add_dialogs(parser: argparse.ArgumentParser) -> None:
    """Add ``--dialogs`` and ``--slice``, which `dialogs` reads."""
    parser.add_argument("--dialogs", required=True, metavar="F", help="JSON, JSON Lines, CSV, TSV or Parquet")
    parser.add_argument("--slice", type=span, metavar="A:B", help="only these dialogs of the file, as in Python")


def add_features(parser: argparse.ArgumentParser, required: bool = False) -> None:
    """Add ``--features`` and ``--feature-ids``, which `features` reads."""
    parser.add_argument("--features", required=required, metavar="F", help="image features: HDF5, .npy or .npz")
    add_feature_ids(parser)


def add_images(parser: argparse.ArgumentParser, help: str = "a folder with the photos") -> None:
    """Add ``--images``."""
    parser.add_argument("--images", metavar="DIR", help=help)


def add_feature_ids(parser: argparse.ArgumentParser) -> None:
    """Add ``--feature-ids``."""
    parser.add_argument(
        "--feature-ids", metavar="F", help="for features without ids, those of their rows: a list or a params JSON"
    )


def add_validation(parser: argparse.ArgumentParser, required: bool = False) -> None:
    """Add the flags that name dialogs and features to validate on."""
    parser.add_argument("--val-dialogs", required=required, metavar="F", help="dialogs to validate on")
    parser.add_argument("--val-slice", type=span, metavar="A:B", help="only these of them")
    parser.add_argument("--val-features", metavar="F", help="their features (default: --features)")


def add_dense(parser: argparse.ArgumentParser) -> None:
    """Add ``--dense``."""
    parser.add_argument("--dense", metavar="F", help="dense relevance annotations")


def add_whole_pool(parser: argparse.ArgumentParser) -> None:
    """Add ``--whole-pool``."""
    parser.add_argument(
        "--whole-pool", action="store_true", help="guess among all images of --features, not only the dialogs'"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    """Add ``--json``."""
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    """Add ``--overwrite``."""
    parser.add_argument("--overwrite", action="store_true", help="replace what is at the output")


def span(text: str) -> slice:
    """The slice that a text such as "10:20" or ":-5" stands for."""
    start, stop = text.split(":")
    return slice(int(start) if start else None, int(stop) if stop else None)


def numbers(text: str) -> list[int]:
    """The whole numbers of a text such as "3" or "3,8"."""
    return [int(number) for number in text.split(",")]


def dialogs(path: str, part: slice | None) -> dg.Corpus:
    """The dialogs that ``--dialogs`` and ``--slice`` name."""
    return dg.read_dialogs(path)[part or slice(None)]


def features(path: str | None, ids: str | None) -> Features | None:
    """The features that ``--features`` and ``--feature-ids`` name, if any."""
    return None if path is None else dg.open_features(path, ids)


def is_main_process() -> bool:
    """Under torchrun, only the first process speaks and writes."""
    return os.environ.get("RANK", "0") == "0" or os.environ.get("WORLD_SIZE", "1") == "1"


def check_ranks(out: str | None, overwrite: bool, *inputs: object) -> None:
    """Refuse, before any work, to write ranks over a file that would be lost."""
    if out is not None:
        from dialoggraph.evaluation.submissions import RANKS

        outputs.check_output(out, RANKS, *inputs, overwrite=overwrite)


def check_analysis(out: str | None, overwrite: bool, *inputs: object) -> None:
    """Refuse, before any work, a folder whose files would be lost."""
    if out is not None:
        from dialoggraph.workflows.analysis import check_analysis_folder

        check_analysis_folder(out, overwrite, *inputs)
