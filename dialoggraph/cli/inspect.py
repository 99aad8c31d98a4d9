"""Say what a file, a model or a folder of photos is, and what it holds."""

import argparse
import json

import dialoggraph as dg
from dialoggraph.cli import options
from dialoggraph.cli.terminal import printable, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument("file", metavar="FILE")
    options.add_feature_ids(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    facts = dg.inspect(args.file, args.feature_ids)
    if args.json:
        show(json.dumps(facts))
        return
    for name, value in facts.items():
        label = name.replace("_", " ")
        lines = [f"{label}: {value}"]
        if isinstance(value, dict):
            lines = [f"{label}:", *(f"  {key}: {item}" for key, item in value.items())]
        for line in lines:
            show(printable(line, one_line=True))
