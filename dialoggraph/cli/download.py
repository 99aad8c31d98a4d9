"""Download one of the official VisDial files."""

import argparse

from dialoggraph.cli.terminal import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument(
        "name",
        metavar="NAME",
        help="visdial-SPLIT (dialogs), where SPLIT is train, val or test; visdial-val-dense (relevance);"
        " photos-train2014 and photos-val2014 (together the photos of train), photos-val, photos-test;"
        " rcnn-SPLIT or vgg16-SPLIT (image features, whose links are reported dead)",
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="the same command resumes a stopped run")
    parser.add_argument("--mirror", metavar="URL", help="another address of the file, or of its folder")
    parser.add_argument("--overwrite", action="store_true", help="fetch the file even if DIR has it")


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    from dialoggraph.data.download import download

    show(download(args.name, args.out, mirror=args.mirror, overwrite=args.overwrite))
