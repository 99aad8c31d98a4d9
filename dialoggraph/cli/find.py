"""Find a photo in a folder by describing it and answering questions."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import dialoggraph as dg
from dialoggraph.cli.terminal import printable, show
from dialoggraph.errors import InputError
from dialoggraph.outputs import PLOT, check_output

if TYPE_CHECKING:
    from dialoggraph.game.photo_search import PhotoSearch

MOST_ON_SHEET = 100
HINT = 'Answer in your own words. An empty line is "I don\'t know", "undo" takes a turn back, and "quit" ends.'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument("photos", metavar="PHOTOS", help="a folder of photos, at any depth; nothing is written there")
    parser.add_argument("description", metavar="DESCRIPTION", nargs="?", default="", help="what the photo shows")
    parser.add_argument("--top", type=int, default=5, metavar="K", help="how many photos to show (default: 5)")
    parser.add_argument("--no-questions", action="store_true", help="print the best photos once, and ask nothing")
    parser.add_argument("--second-look", action="store_true", help="let a VQA model check the best few; slower")
    parser.add_argument("--sheet", metavar="OUT", help="draw the best photos and the dialog: .png, .svg or .pdf")
    parser.add_argument("--overwrite", action="store_true", help="let --sheet replace a file that is not a plot")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line, one after each turn")
    parser.add_argument("--model", default="builtin:guess", metavar="M", help="a model of the preset find")
    parser.add_argument("--device", default="auto", help="auto (a GPU if there is one), cpu, cuda or cuda:N")


def run(args: argparse.Namespace) -> None:
    """Print the best photos, and again after each line of standard input. Questions go to standard error."""
    _check(args)
    search = dg.find(args.photos, args.description, model=args.model, second_look=args.second_look, device=args.device)
    if not args.no_questions and sys.stdin.isatty():
        show(HINT, sys.stderr)
    while True:
        question = None if args.no_questions else search.ask()
        _report(search, question, args)
        if args.no_questions or not _take_turn(search, question):
            return


def _check(args: argparse.Namespace) -> None:
    if args.top < 1:
        raise InputError(f"`top` must be at least 1, not {args.top}")
    if args.no_questions and not args.description.strip():
        raise InputError("with `no_questions`, give a description of the photo")
    if args.sheet is not None:
        dg.viz.check_figure_path(args.sheet)
        if args.top > MOST_ON_SHEET:
            raise InputError(f"a `sheet` holds up to {MOST_ON_SHEET} photos: lower `top`")
        if Path(args.sheet).resolve().is_relative_to(Path(args.photos).resolve()):
            raise InputError.at(args.sheet, None, "nothing is written into the photo folder; name a file outside it")
        check_output(args.sheet, PLOT, args.photos, args.model, overwrite=args.overwrite)


def _report(search: PhotoSearch, question: str | None, args: argparse.Namespace) -> None:
    # Before anything is said, the order means nothing.
    paths = search.top(args.top) if search.dialog != dg.Dialog() or question is None else []
    if args.json:
        facts = {"turn": len(search.turns), "top": list(map(str, paths)), "nothing_fits": search.nothing_fits}
        show(json.dumps(facts | {"weights": search.weights, "question": question}))
    else:
        if search.nothing_fits:
            show("Nothing fits well. These are the nearest:", sys.stderr)
        for path in paths:
            show(printable(path, one_line=True))
    if args.sheet is not None and paths:
        dg.viz.save_figure(dg.viz.plot_sheet(search, args.top), args.sheet, overwrite=args.overwrite)


def _take_turn(search: PhotoSearch, question: str | None) -> bool:
    """Read one line, and say whether the search goes on."""
    prompt = (
        "Nothing more is worth asking. Add a remark, or press Enter to end." if question is None else f"{question}?"
    )
    show(f"\n{printable(prompt, one_line=True)}", sys.stderr)
    line = sys.stdin.readline()
    text = line.strip()
    if not line or text.lower() in ("quit", "exit", "q") or not (text or question):
        return False
    try:
        if text.lower() == "undo":
            search.take_back()
        else:
            search.tell(text or None)
    except InputError as error:
        show(f"That was not used: {error}", sys.stderr)
    return True
