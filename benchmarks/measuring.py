"""What the benchmarks share: a fresh process for each measurement, and Markdown tables."""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from dialoggraph.cli import options


def study_parser(description: str) -> argparse.ArgumentParser:
    """The flags of a benchmark that trains models on any data set. Their progress is shown."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("dialoggraph").setLevel(logging.INFO)
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_dialogs(parser)
    options.add_features(parser)
    options.add_validation(parser, required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--config", metavar="YAML", help="settings for every model")
    options.add_hardware(parser)
    return parser


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def timed_command(*arguments: object, typed: Sequence[str] = ()) -> tuple[float, float]:
    """A dialoggraph command's seconds from its start to its exit, and its peak memory in GB."""
    start, command = time.perf_counter(), [sys.executable, "-m", "dialoggraph", *map(str, arguments)]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile("w+") as lines:
        lines.writelines(f"{line}\n" for line in typed)
        lines.seek(0)
        _, status, usage = os.wait4(subprocess.Popen(command, stdin=lines, stdout=output, stderr=output).pid, 0)
        if status:
            output.seek(0)
            raise RuntimeError(f"{' '.join(command)} failed:\n{output.read().decode()}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def peak_gb() -> float:
    """This process's largest resident size so far (Linux)."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) * 1024 / 1e9


def _with_peak(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    return function(*arguments), peak_gb()


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The function's result, and its process's peak memory in GB."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def markdown(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows))
