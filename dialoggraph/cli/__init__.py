"""The command line. Each command is a module with ``add_arguments(parser)`` and ``run(args)``.

Commands reach the library through its lazy top-level names, so that ``--help`` does not wait for torch.
"""

import argparse
import logging
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from dialoggraph.cli.options import is_main_process
from dialoggraph.errors import InputError, TrainingError

COMMANDS = (
    "demo",
    "train",
    "evaluate",
    "score",
    "compare",
    "explain",
    "play",
    "candidates",
    "extract",
    "inspect",
    "download",
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="dialoggraph", description="Reason over visual dialogs as graphs.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    args = build_parser().parse_args(argv)
    log = logging.getLogger("dialoggraph")
    log.setLevel(logging.INFO if is_main_process() else logging.ERROR)
    log.handlers = [logging.StreamHandler(sys.stderr)]
    # PyTorch Geometric trips this on import, and users can do nothing about it.
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
    try:
        args.run(args)
    except (InputError, TrainingError) as error:
        print(f"dialoggraph: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        print(f"dialoggraph: error: {cause}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("dialoggraph: interrupted", file=sys.stderr)
        return 130
    return 0
