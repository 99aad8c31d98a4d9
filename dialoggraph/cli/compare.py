"""Compare two EvalAI files: A - B, with paired bootstrap intervals over dialogs."""

import argparse
import logging

import dialoggraph as dg
from dialoggraph.cli import options
from dialoggraph.cli.printing import print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument("a", metavar="RANKS_A")
    parser.add_argument("b", metavar="RANKS_B")
    options.add_dialogs(parser)
    options.add_dense(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    print_table(dg.compare(args.a, args.b, options.dialogs(args.dialogs, args.slice), dense=args.dense), args.json)
    logging.getLogger(__name__).info(
        "The intervals are for these two runs, and two seeds of one model can differ by more. "
        "To compare models, use `train --seeds` and `table`."
    )
