"""Every feature through Python and the command line, on usual inputs and on ones ten times as large.

    python -m benchmarks.everything [--device cuda] [--only REGEX] [--no-downloads] [--keep DIR]

Each measurement has a new process and an empty cache. Python's time leaves out imports; a command's runs from its
start to its exit. The limit is that of the large input; see benchmarks/everything/limits.py.
"""

import argparse
import re
import tempfile
from pathlib import Path

from benchmarks.everything.inputs import SHAPES, write_inputs
from benchmarks.everything.jobs import Job, all_jobs
from benchmarks.everything.running import measure
from benchmarks.measuring import markdown

HEADER = (
    "job",
    "Python: small",
    "large",
    "growth",
    "limit",
    "distance",
    "command: small",
    "large",
    "peak GB: small",
    "large",
)


def row(job: Job, folder: Path, device: str, commands: bool) -> list[str]:
    small, large = (measure(job.name, size, folder / size, device, commands) for size in SHAPES)
    times = [f"{value:.3f}" if value < 0.1 else f"{value:.2f}" for value in (small.python, large.python, large.limit)]
    return [
        job.name,
        *times[:2],
        f"{large.python / small.python:.1f}x",
        times[2],
        f"{large.python / large.limit:.1f}x",
        *("" if one.command is None else f"{one.command:.2f}" for one in (small, large)),
        *(f"{one.peak_gb:.2f}" for one in (small, large)),
    ]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", default="", metavar="REGEX", help="these jobs; most need the model of a train job")
    parser.add_argument("--no-downloads", action="store_true", help="leave out the jobs with pretrained models")
    parser.add_argument("--no-commands", action="store_true", help="leave out the command line")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the inputs and the models here")
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).resolve()
        for size, shape in SHAPES.items():
            write_inputs(folder / size, shape)
        print(markdown(HEADER, []))
        for job in all_jobs(SHAPES["small"], args.device):
            if re.search(args.only, job.name) and not (job.downloads and args.no_downloads):
                print("|", " | ".join(row(job, folder, args.device, not args.no_commands)), "|", flush=True)


if __name__ == "__main__":
    main()
