"""Add candidate answers or next questions to dialogs that have none."""

import argparse

import dialoggraph as dg
from dialoggraph.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument("--task", choices=("answer", "question"), default="answer")
    options.add_dialogs(parser)
    parser.add_argument("--train", metavar="F", help="take the 30 frequent candidates from these dialogs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--out", required=True, metavar="F", help="a .json or .jsonl file; a further .gz or .zip packs it"
    )
    options.add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    from dialoggraph.data.io.dialog_files import check_dialogs_output

    check_dialogs_output(args.out, args.dialogs, args.train, overwrite=args.overwrite)
    corpus = options.dialogs(args.dialogs, args.slice)
    dg.write_dialogs(
        dg.build_candidates(corpus, args.task, seed=args.seed, train=args.train), args.out, overwrite=args.overwrite
    )
