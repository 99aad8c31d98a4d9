"""Download one of the official VisDial files."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        metavar="NAME",
        help="visdial-SPLIT (dialogs), visdial-val-dense (relevance), rcnn-SPLIT or vgg16-SPLIT (image"
        " features), where SPLIT is train, val or test",
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="the same command resumes a stopped run")
    parser.add_argument("--mirror", metavar="URL", help="another address of the file, or of its folder")
    parser.add_argument("--overwrite", action="store_true", help="fetch the file even if DIR has it")


def run(args: argparse.Namespace) -> None:
    from dialoggraph.data.io.download import download

    print(download(args.name, args.out, mirror=args.mirror, overwrite=args.overwrite))
