"""Draw one dialog's inferred structure, or a guesser's game, or write an HTML report on many dialogs."""

import argparse

import dialoggraph as dg
from dialoggraph.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    options.add_dialogs(parser)
    options.add_features(parser)
    options.add_images(parser)
    parser.add_argument("--image-id", metavar="ID", help="whose dialog (default: the first that has a photo)")
    view = parser.add_mutually_exclusive_group()
    view.add_argument("--round", dest="round_id", type=int, metavar="N", help="one round's graph (default: the last)")
    view.add_argument("--whole-dialog", action="store_true", help="every round's edges into its query")
    parser.add_argument("--heat-maps", action="store_true", help="add a heat map for each EM step")
    parser.add_argument("--all-pairs", action="store_true", help="also show the weights that affect no prediction")
    parser.add_argument(
        "--max-dialogs", type=int, metavar="N", help="how many a report holds, those with a photo first (default: 50)"
    )
    parser.add_argument("--out", required=True, metavar="F", help="a .png, .svg or .pdf picture, or an .html report")
    options.add_overwrite(parser)
    options.add_hardware(parser, precision="fp32")


def run(args: argparse.Namespace) -> None:
    dg.explain(
        args.model,
        options.dialogs(args.dialogs, args.slice),
        options.features(args.features, args.feature_ids),
        out=args.out,
        images=args.images,
        image_id=args.image_id,
        round_id=args.round_id,
        whole_dialog=args.whole_dialog,
        heat_maps=args.heat_maps,
        all_pairs=args.all_pairs,
        max_dialogs=args.max_dialogs,
        overwrite=args.overwrite,
        device=args.device,
        precision=args.precision,
    )
