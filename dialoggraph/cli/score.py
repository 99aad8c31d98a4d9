"""Check an EvalAI file and print its metrics."""

import argparse

import dialoggraph as dg
from dialoggraph.cli import options
from dialoggraph.cli.printing import add_report_flags, print_evaluation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument("ranks", metavar="RANKS")
    options.add_dialogs(parser)
    options.add_dense(parser)
    add_report_flags(parser)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    print_evaluation(dg.score(args.ranks, options.dialogs(args.dialogs, args.slice), dense=args.dense), args)
