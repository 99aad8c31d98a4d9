"""Rank each round's candidates with a model or an ensemble, or the images with a guesser, and print the metrics."""

import argparse

import dialoggraph as dg
from dialoggraph.cli import options
from dialoggraph.cli.printing import add_report_flags, print_evaluation, print_games
from dialoggraph.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a model folder; several make an ensemble")
    options.add_dialogs(parser)
    options.add_features(parser)
    options.add_images(parser, help="a folder with the photos, for a model that reads photos")
    options.add_dense(parser)
    parser.add_argument("--antecedents", metavar="F", help="pronoun labels to hold the edges against")
    parser.add_argument("--faithfulness", action="store_true", help="remove the heaviest edge, and a random one")
    parser.add_argument("--ranks", metavar="OUT", help="write the rankings as an EvalAI file")
    parser.add_argument("--shuffle-answers", action="store_true", help="a guesser's control: mix the dialogs' answers")
    options.add_whole_pool(parser)
    parser.add_argument("--analysis", metavar="DIR", help="write a guesser's tables and plots")
    options.add_overwrite(parser)
    add_report_flags(parser)
    options.add_hardware(parser)


def run(args: argparse.Namespace) -> None:
    inputs = args.models, args.dialogs, args.features, args.feature_ids, args.images, args.dense, args.antecedents
    options.check_ranks(args.ranks, args.overwrite, *inputs)
    options.check_analysis(args.analysis, args.overwrite, *inputs)
    model = dg.load(args.models if len(args.models) > 1 else args.models[0], device="cpu")
    if model.task == "guess" and (args.ranks or args.by):
        raise InputError("--ranks and --by are for models that rank texts; a guesser's ranks go to --analysis")
    if model.task != "guess" and args.analysis:
        raise InputError("--analysis is for models that guess images")
    evaluation = dg.evaluate(
        model,
        options.dialogs(args.dialogs, args.slice),
        options.features(args.features, args.feature_ids),
        images=args.images,
        dense=args.dense,
        antecedents=args.antecedents,
        faithfulness=args.faithfulness,
        shuffle_answers=args.shuffle_answers,
        whole_pool=args.whole_pool,
        device=args.device,
        precision=args.precision,
    )
    if not options.is_main_process():
        return
    if isinstance(evaluation, dg.Games):
        if args.analysis:
            dg.write_analysis(evaluation, args.analysis, overwrite=args.overwrite)
        print_games(evaluation, args)
    else:
        if args.ranks:
            evaluation.write_ranks(args.ranks, overwrite=args.overwrite)
        print_evaluation(evaluation, args)
