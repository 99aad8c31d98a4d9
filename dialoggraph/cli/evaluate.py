"""Rank each round's candidates with a model or an ensemble, and print the metrics."""

import argparse

import dialoggraph as dg
from dialoggraph.cli import options
from dialoggraph.cli.printing import add_report_flags, print_evaluation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a model folder; several make an ensemble")
    options.add_dialogs(parser)
    options.add_features(parser)
    options.add_dense(parser)
    parser.add_argument("--antecedents", metavar="F", help="pronoun labels to hold the edges against")
    parser.add_argument("--faithfulness", action="store_true", help="remove the heaviest edge, and a random one")
    parser.add_argument("--ranks", metavar="OUT", help="write the rankings as an EvalAI file")
    add_report_flags(parser)
    options.add_hardware(parser)


def run(args: argparse.Namespace) -> None:
    options.check_output(args.ranks, args.dialogs, args.features, args.feature_ids, args.dense, args.antecedents)
    evaluation = dg.evaluate(
        args.models,
        options.dialogs(args.dialogs, args.slice),
        options.features(args.features, args.feature_ids),
        dense=args.dense,
        antecedents=args.antecedents,
        faithfulness=args.faithfulness,
        device=args.device,
        precision=args.precision,
    )
    if options.is_main_process():
        if args.ranks:
            evaluation.write_ranks(args.ranks)
        print_evaluation(evaluation, args)
