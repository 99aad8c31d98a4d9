"""The command line. Each module here that defines ``add_arguments(parser)`` and ``run(args)`` is a command.

Commands reach the library through its lazy top-level names, so that ``--help`` does not wait for torch.
"""

import argparse
import io
import logging
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from dialoggraph.cli.options import is_main_process
from dialoggraph.cli.plugins import import_plugin
from dialoggraph.cli.terminal import LogFormatter, printable, show, with_flags
from dialoggraph.errors import InputError, TrainingError

# The order of --help. Any other command follows these.
_FIRST = "chat find app demo train evaluate score compare table explain play candidates extract".split()
# What a shell reports for a program that a closed pipe has ended.
_CLOSED_PIPE = 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def commands() -> dict[str, ModuleType]:
    """The module of each command by its name, in the order of ``--help``."""
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    names.sort(key=lambda name: _FIRST.index(name) if name in _FIRST else len(_FIRST))
    modules = {name: import_module(f"{__name__}.{name}") for name in names}
    return {name: module for name, module in modules.items() if hasattr(module, "run")}


def _plugin_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="dialoggraph", add_help=False, allow_abbrev=False)
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="MODULE",
        help="first import this module or .py file, which registers your own parts; may be repeated",
    )
    return parser


def build_parser() -> argparse.ArgumentParser:
    """The parser of all commands. Its result holds the command's ``run``, and its own ``command_parser``."""
    parser = _Parser(
        prog="dialoggraph",
        description="Reason over visual dialogs as graphs.",
        parents=[_plugin_parser()],
        suggest_on_error=True,
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in commands().items():
        command = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__, suggest_on_error=True)
        module.add_arguments(command)
        command.set_defaults(run=module.run, command_parser=command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status.

    Args:
        argv: The arguments after the program's name; by default those of this process.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _plugin_parser()
    try:
        # Plugins come first, because what they register may be among the choices of a flag.
        first, rest = parser.parse_known_args(argv)
        for plugin in first.plugin:
            import_plugin(plugin)
        try:
            args = build_parser().parse_args(rest)
            parser = args.command_parser
            with _logging_to_terminal(parser):
                args.run(args)
        finally:
            sys.stdout.flush()  # so that a closed pipe shows here, even after --help
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _CLOSED_PIPE
    except (InputError, TrainingError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        show(f"dialoggraph: error: {with_flags(cause, parser)}", sys.stderr)
        return 1 if isinstance(error, TrainingError) else 2
    except KeyboardInterrupt:
        show("dialoggraph: interrupted", sys.stderr)
        return 130
    return 0


@contextmanager
def _logging_to_terminal(parser: argparse.ArgumentParser) -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(LogFormatter(parser))
    log = logging.getLogger("dialoggraph")
    log.setLevel(logging.INFO if is_main_process() else logging.ERROR)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
