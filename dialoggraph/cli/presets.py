"""List the presets, or print all the settings of one."""

import argparse
import json

from dialoggraph.cli import options
from dialoggraph.cli.terminal import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("preset", nargs="?", metavar="NAME", help="the preset to print, as a file for --config")
    parser.add_argument("--task", choices=("answer", "question", "guess"), help="the task that it is for")
    parser.add_argument("--small", action="store_true", help="its form for a CPU")
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    import yaml
    from msgspec import to_builtins

    from dialoggraph.models.registry import presets
    from dialoggraph.workflows.training.configuration import resolve

    if args.preset is None:
        values = {task: list(presets(task)) for task in ([args.task] if args.task else ["answer", "question", "guess"])}
    else:
        plan = resolve(args.preset, args.small, **({"task": args.task} if args.task else {}))
        every = to_builtins(plan.settings) | to_builtins(plan.recipe)
        values = {name: value for name, value in every.items() if name not in plan.settings.unused()}
    flow = None if args.preset is None else False
    show(json.dumps(values) if args.json else yaml.safe_dump(values, sort_keys=False, default_flow_style=flow).rstrip())
