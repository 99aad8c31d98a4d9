"""Rank each round's candidates with a model or an ensemble, or the images with a guesser, and print the metrics."""

import argparse

import dialoggraph as dg
from dialoggraph.cli import options
from dialoggraph.cli.printing import add_report_flags, print_evaluation, print_games
from dialoggraph.errors import InputError

_PROTOCOL = ("prompt", "instruction", "sentences", "history", "history_model", "score", "end_mark", "tiles")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags."""
    parser.add_argument(
        "models", nargs="+", metavar="MODEL", help="a folder, builtin:NAME or hf:OWNER/NAME; several make an ensemble"
    )
    options.add_dialogs(parser)
    options.add_features(parser)
    options.add_images(parser, help="a folder with the photos, for a model that reads photos")
    options.add_dense(parser)
    parser.add_argument(
        "--rounds", type=round_numbers, metavar="N,N|annotated", help="score only these rounds, or those of --dense"
    )
    parser.add_argument("--resume", metavar="F", help="save the scores here as they come, and go on from them")
    parser.add_argument("--antecedents", metavar="F", help="pronoun labels to hold the edges against")
    parser.add_argument("--faithfulness", action="store_true", help="remove the heaviest edge, and a random one")
    parser.add_argument("--ranks", metavar="OUT", help="write the rankings as an EvalAI file")
    parser.add_argument("--shuffle-answers", action="store_true", help="a guesser's control: mix the dialogs' answers")
    options.add_whole_pool(parser)
    parser.add_argument("--analysis", metavar="DIR", help="write a guesser's tables and plots")
    options.add_overwrite(parser)
    add_report_flags(parser)
    options.add_hardware(parser)
    protocol = parser.add_argument_group("how an hf: model is asked; the result states what was used")
    protocol.add_argument("--prompt", metavar="TEXT", help="chat, or a text with {image} {caption} {question} {answer}")
    protocol.add_argument("--instruction", metavar="TEXT", help="what follows the caption in a chat prompt")
    protocol.add_argument("--sentences", action=argparse.BooleanOptionalAction, help="add capitals and full stops")
    protocol.add_argument("--history", choices=("all", "none", "graph"), help="which earlier rounds the model reads")
    protocol.add_argument("--history-model", metavar="MODEL", help="whose edges pick them (default: builtin:answer)")
    protocol.add_argument("--score", choices=("sum", "mean"), help="of the log-probabilities of a candidate's tokens")
    protocol.add_argument("--end-mark", action=argparse.BooleanOptionalAction, help="score the answer's end mark too")
    protocol.add_argument("--tiles", action=argparse.BooleanOptionalAction, help="let the model cut photos into tiles")


def round_numbers(text: str) -> str | list[int]:
    """Read the value of ``--rounds``."""
    return text if text in ("all", "annotated") else options.numbers(text)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    inputs = args.models, args.dialogs, args.features, args.feature_ids, args.images, args.dense, args.antecedents
    options.check_ranks(args.ranks, args.overwrite, *inputs)
    options.check_analysis(args.analysis, args.overwrite, *inputs)
    protocol = {name: getattr(args, name) for name in _PROTOCOL if getattr(args, name) is not None}
    model = dg.load(args.models if len(args.models) > 1 else args.models[0], device="cpu", **protocol)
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
        rounds=args.rounds,
        resume=args.resume,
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
