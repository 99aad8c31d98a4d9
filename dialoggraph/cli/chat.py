"""Ask about a photo, one question to a line. This needs no training."""

import argparse
import io
import json
import logging
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import dialoggraph as dg
from dialoggraph import outputs
from dialoggraph.cli import options
from dialoggraph.cli.terminal import printable, show
from dialoggraph.errors import InputError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", metavar="PHOTO")
    parser.add_argument("--caption", metavar="TEXT", help="a description, to which the first questions may refer")
    parser.add_argument("--model", default="builtin:answer", metavar="M", help="default: builtin:answer")
    parser.add_argument("--plot", metavar="OUT", help="at the end, draw the structure into a .png, .svg or .pdf")
    parser.add_argument("--json", action="store_true", help="print one line of JSON for each reply")
    options.add_overwrite(parser)
    parser.add_argument("--device", default="auto", help="auto (a GPU if there is one), cpu, cuda or cuda:N")


def run(args: argparse.Namespace) -> None:
    outputs.check_output(args.plot, outputs.PLOT, args.photo, args.model, overwrite=args.overwrite)
    if args.plot is not None:
        from dialoggraph.viz.figure import check_figure_path

        check_figure_path(args.plot)
    chat = dg.chat(args.photo, args.caption, args.model, args.device)
    for question in _typed() if sys.stdin.isatty() else _piped():
        try:
            reply = chat.ask(_checked(question))
        except InputError as error:
            log.warning("Not answered: %s", error)
            continue
        record = _record(chat.dialog, reply)
        show(json.dumps(record) if args.json else _in_words(record, echo=not sys.stdin.isatty()))
    if args.plot is not None:
        figure = dg.viz.plot_structure(chat.last_structure(), args.photo)
        dg.viz.save_figure(figure, args.plot, overwrite=args.overwrite)
        log.info("Wrote %s", args.plot)


def _typed() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401  # It gives `input` line editing and a history.

    log.info("Ask about the photo. Ctrl-D ends the chat.")
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            yield input("> " if sys.stdout.isatty() else "")
    show(file=sys.stderr)


def _piped() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace", newline=None)
    yield from sys.stdin


def _checked(line: str) -> str:
    if not {"\ufffd", "\0"}.isdisjoint(line):
        raise InputError("the line is not UTF-8 text")
    if not line.strip():
        raise InputError("the question is empty")
    return line.strip()


def _record(dialog: dg.Dialog, reply: dg.Prediction) -> dict[str, Any]:
    question = dialog.history[-1][0]
    return {
        "round": len(dialog.history),
        "question": question,
        "read_as": reply.read_as or question,
        "answer": reply.best,
        "probability": round(reply.probability, 4),
        "leaned_on": reply.leaned_on,
    }


def _in_words(record: dict[str, Any], echo: bool) -> str:
    notes = [f"{record['probability']:.0%}"]
    if record["read_as"] != record["question"]:
        notes.append(f'read as "{record["read_as"]}"')
    if record["leaned_on"] is not None:
        notes.append(f"leaned on round {record['leaned_on']}" if record["leaned_on"] else "leaned on the caption")
    lines = [f"> {record['question']}"] * echo + [f"{record['round']}. {record['answer']}  ({'; '.join(notes)})"]
    return "\n".join(printable(line, one_line=True) for line in lines)
