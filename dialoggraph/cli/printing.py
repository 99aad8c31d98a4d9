"""Results on standard output, for people or as JSON."""

from __future__ import annotations

import argparse
import json
import sys
from typing import TYPE_CHECKING, Any

from dialoggraph.cli import options
from dialoggraph.cli.terminal import show
from dialoggraph.evaluation.labels import LABELS

if TYPE_CHECKING:
    import pandas as pd

    from dialoggraph import Evaluation, Games


def add_intervals(parser: argparse.ArgumentParser) -> None:
    """Add ``--intervals``."""
    parser.add_argument("--intervals", action="store_true", help="add 95%% bootstrap intervals over dialogs")


def add_report_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `print_evaluation` reads."""
    add_intervals(parser)
    parser.add_argument("--by", choices=("round_id", "pronoun"), help="add the metrics for each such group")
    options.add_json(parser)


def print_table(table: pd.DataFrame, as_json: bool) -> None:
    """Print a table of figures, with metrics under their usual names, or as one JSON object by row."""
    if as_json:
        show(json.dumps(table.to_dict("index")))
    else:
        show(table.rename(index=LABELS, columns=LABELS).to_string(float_format="{:.4f}".format))


def print_evaluation(evaluation: Evaluation, args: argparse.Namespace) -> None:
    """Print an evaluation's metrics and notes, as the flags of `add_report_flags` ask.

    With ``--json`` the notes go to standard error.
    """
    intervals = evaluation.intervals() if args.intervals else None
    bounds = {} if intervals is None else {name: [row.low, row.high] for name, row in intervals.iterrows()}
    if args.json:
        report: dict[str, Any] = dict(evaluation.metrics)
        if evaluation.protocol:
            report["protocol"] = evaluation.protocol
        if args.intervals:
            report["intervals"] = bounds
        if args.by:
            report[f"by_{args.by}"] = json.loads(evaluation.by(args.by).reset_index().to_json(orient="records"))
        show(json.dumps(report))
        for note in evaluation.notes:
            show(note, file=sys.stderr)
        return
    width = max(len(LABELS.get(name, name)) for name in evaluation.metrics)
    for name, value in evaluation.metrics.items():
        interval = "  [{:.4f}, {:.4f}]".format(*bounds[name]) if name in bounds else ""
        show(f"{LABELS.get(name, name):{width}}  {value if isinstance(value, int) else f'{value:.4f}'}{interval}")
    for note in evaluation.notes:
        show(note)
    if evaluation.protocol:
        show("Protocol:")
        for name, setting in evaluation.protocol.items():
            show(f"  {name}: {json.dumps(setting, ensure_ascii=False)}")
    if not evaluation.terms:
        show("These dialogs hold no true answers, so there are no metrics.")
    elif args.by:
        show()
        print_table(evaluation.by(args.by), as_json=False)


def print_games(games: Games, args: argparse.Namespace, diversity: pd.DataFrame | None = None) -> None:
    """Print the metrics of games after each round, and their ``diversity`` if it is given."""
    bounds = {}
    if args.intervals:
        bounds = {
            str(name): rows[["low", "high"]].to_numpy().tolist()
            for name, rows in games.intervals().groupby("metric", sort=False)
        }
    if args.json:
        extras = {"intervals": bounds, "diversity": {} if diversity is None else diversity.to_dict("index")}
        show(json.dumps(games.metrics | {name: value for name, value in extras.items() if value}))
        return
    table = games.by_round().rename(columns=LABELS).rename_axis("round").reset_index()
    show(table.to_string(index=False, float_format="{:.3f}".format, formatters={"median rank": "{:g}".format}))
    show("\n{games} games, a pool of {pool} images; {below_chance} games end below chance".format(**games.metrics))
    for name, rounds in bounds.items():
        show("{:12} after the last round: [{:.3f}, {:.3f}]".format(LABELS[name], *rounds[-1]))
    if diversity is not None:
        show(f"\n{diversity.rename(columns=LABELS).to_string(float_format='{:.2f}'.format)}")
