"""Draw the structure that a model infers for one dialog."""

import argparse

import dialoggraph as dg
from dialoggraph.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    options.add_dialogs(parser)
    options.add_features(parser)
    parser.add_argument("--images", metavar="DIR", help="a folder with the photo")
    parser.add_argument("--image-id", metavar="ID", help="whose dialog (default: the first that has a photo)")
    view = parser.add_mutually_exclusive_group()
    view.add_argument("--round", type=int, metavar="N", help="one round's graph (default: the last round)")
    view.add_argument("--whole-dialog", action="store_true", help="every round's edges into its query")
    parser.add_argument("--heat-maps", action="store_true", help="add a heat map for each EM step")
    parser.add_argument("--out", required=True, metavar="F", help="a .png, .svg or .pdf file")
    options.add_hardware(parser, precision="fp32")


def run(args: argparse.Namespace) -> None:
    dg.explain(
        args.model,
        options.dialogs(args.dialogs, args.slice),
        options.features(args.features, args.feature_ids),
        out=args.out,
        images=args.images,
        image_id=args.image_id,
        round_id=args.round,
        whole_dialog=args.whole_dialog,
        heat_maps=args.heat_maps,
        device=args.device,
        precision=args.precision,
    )
