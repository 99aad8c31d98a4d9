"""Train, evaluate and draw on generated scenes. Needs no download."""

import argparse

import dialoggraph as dg
from dialoggraph.cli import options
from dialoggraph.cli.printing import print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="by default a new folder in runs/")
    parser.add_argument("--preset", choices=("plus", "paper"), default="plus")
    parser.add_argument("--seed", type=int, default=0)
    options.add_overwrite(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    print_table(dg.demo(args.out, preset=args.preset, seed=args.seed, overwrite=args.overwrite), args.json)
