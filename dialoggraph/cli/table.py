"""Compare several models, each over its seeds, as Markdown, CSV, LaTeX or a figure."""

import argparse
import logging

import dialoggraph as dg
from dialoggraph.cli import options
from dialoggraph.cli.terminal import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help="a folder of train --seeds, a model or a ranks file; the first is the base",
    )
    options.add_dialogs(parser)
    options.add_features(parser)
    options.add_images(parser)
    options.add_dense(parser)
    parser.add_argument(
        "--out", action="append", default=[], metavar="F", help="a .md, .csv, .tex, .png, .pdf or .svg; may be repeated"
    )
    options.add_overwrite(parser)
    options.add_json(parser)
    options.add_hardware(parser)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    from dialoggraph.workflows.table import check_table_output

    inputs = args.runs, args.dialogs, args.features, args.feature_ids, args.images, args.dense
    for out in args.out:
        check_table_output(out, *inputs, overwrite=args.overwrite)
    table = dg.table(
        args.runs,
        options.dialogs(args.dialogs, args.slice),
        options.features(args.features, args.feature_ids),
        images=args.images,
        dense=args.dense,
        device=args.device,
        precision=args.precision,
    )
    if not options.is_main_process():
        return
    show(f'{{"rows": {table.frame.to_json(orient="records")}}}' if args.json else table.markdown())
    for out in args.out:
        dg.write_table(table, out, overwrite=args.overwrite)
        logging.getLogger(__name__).info("Wrote %s", out)
