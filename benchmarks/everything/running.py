"""One job's measurements, each in a process of its own."""

import os
import shlex
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from benchmarks.everything import limits
from benchmarks.everything.inputs import SHAPES
from benchmarks.everything.job import OwnTime, Work
from benchmarks.everything.jobs import all_jobs
from benchmarks.measuring import peak_gb, timed_command

# Imported once, by the process that each measurement's process is forked from.
_PRELOADED = ["benchmarks.everything.running", *(f"dialoggraph.workflows.{n}" for n in ("train", "play", "explain"))]


class Measured(NamedTuple):
    """Seconds, and the larger of the two interfaces' peak memory."""

    python: float
    limit: float
    command: float | None
    peak_gb: float


def measure(name: str, size: str, folder: Path, device: str, commands: bool) -> Measured:
    context = get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    with ProcessPoolExecutor(1, mp_context=context) as pool:
        return pool.submit(_measure, name, size, folder, device, commands).result()


def _seconds(work: Work) -> float:
    start = time.perf_counter()
    result = work()
    return result.seconds if isinstance(result, OwnTime) else time.perf_counter() - start


def _measure(name: str, size: str, folder: Path, device: str, commands: bool) -> Measured:
    os.chdir(folder)
    sys.stdout = sys.stderr
    job = next(job for job in all_jobs(SHAPES[size], device) if job.name == name)
    with tempfile.TemporaryDirectory() as caches:
        os.environ["DIALOGGRAPH_CACHE"] = f"{caches}/command"
        command, command_peak = None, 0.0
        if commands and job.command:
            command, command_peak = timed_command(*shlex.split(job.command), typed=job.typed)
        os.environ["DIALOGGRAPH_CACHE"] = f"{caches}/python"
        python, peak, limit = _seconds(job.prepare()), peak_gb(), 0.0
        if size == "large":
            os.environ["DIALOGGRAPH_CACHE"] = f"{caches}/limit"
            limit = job.limit() if job.limit else limits.products(job.prepare(), device)
    return Measured(python, limit, command, max(peak, command_peak))
