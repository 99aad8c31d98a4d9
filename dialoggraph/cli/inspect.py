"""Say what a file or a model folder is, and what it holds."""

import argparse
import json

import dialoggraph as dg
from dialoggraph.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    options.add_feature_ids(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    facts = dg.inspect(args.file, args.feature_ids)
    if args.json:
        print(json.dumps(facts))
        return
    for name, value in facts.items():
        lines = [f"\n  {key}: {item}" for key, item in value.items()] if isinstance(value, dict) else [f" {value}"]
        print(f"{name.replace('_', ' ')}:{''.join(lines)}")
