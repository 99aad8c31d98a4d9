"""Let two models play GuessWhich about the dialogs' images, and print where the target ranks after each round."""

import argparse

import dialoggraph as dg
from dialoggraph.cli import options
from dialoggraph.cli.printing import add_intervals, print_games


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument(
        "questioner", metavar="QUESTIONER", help="builtin:guess, or a model of the preset recap or qbot"
    )
    parser.add_argument(
        "answerer", metavar="ANSWERER", help="a model of the preset abot; for builtin:guess any, such as builtin:answer"
    )
    options.add_dialogs(parser)
    options.add_features(parser)
    options.add_images(parser, help="the photos, for a player that reads them")
    parser.add_argument("--captions", metavar="F", help="other captions for the images")
    strategies = ("greedy", "beam", "sample")
    parser.add_argument("--strategy", choices=(*strategies, "aqm"), default="greedy", help="how questions are chosen")
    parser.add_argument("--answer-strategy", choices=strategies, default="greedy", help="how answers are chosen")
    parser.add_argument("--approx-answerer", metavar="MODEL", help="AQM+'s model of the answerer (default: itself)")
    parser.add_argument("--beam-width", type=int, default=5, metavar="N", help="for the strategy beam (default: 5)")
    parser.add_argument("--block-repeats", action="store_true", help="never ask a question twice in a game")
    parser.add_argument("--rounds", type=int, default=10, metavar="N", help="of each game (default: 10)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for sampling")
    options.add_whole_pool(parser)
    parser.add_argument("--out", metavar="DIR", help="write the transcripts as dialogs.json, and the analyses")
    options.add_overwrite(parser)
    add_intervals(parser)
    options.add_json(parser)
    options.add_hardware(parser)


def run(args: argparse.Namespace) -> None:
    """Play the games, and print their metrics."""
    options.check_analysis(
        args.out, args.overwrite, args.dialogs, args.captions, args.features, args.feature_ids, args.images
    )
    people = options.dialogs(args.dialogs, args.slice)
    chosen = ("strategy", "answer_strategy", "approx_answerer", "captions", "block_repeats", "beam_width", "rounds")
    games = dg.play(
        args.questioner,
        args.answerer,
        people,
        options.features(args.features, args.feature_ids),
        images=args.images,
        **{name: getattr(args, name) for name in (*chosen, "whole_pool", "seed", "device", "precision")},
    )
    if args.out:
        dg.write_analysis(games, args.out, people, args.overwrite)
    print_games(games, args, dg.diversity({"games": games.dialogs, "people": people}))
