"""Compute image features from a folder of photos."""

import argparse

from dialoggraph.cli.options import add_hardware


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image_dir", metavar="IMAGE_DIR", help="searched with its subfolders")
    parser.add_argument(
        "--backbone",
        required=True,
        metavar="NAME",
        help="vgg19 or vgg16, then :pool5 (default) or :fc7; or timm/MODEL.TAG, a Hugging Face OWNER/MODEL or"
        " its folder, then :pooled (default) or :regions",
    )
    parser.add_argument("--out", required=True, metavar="F.h5", help="the same command resumes a stopped run")
    parser.add_argument("--batch-size", type=int, default=16, metavar="N", help="in photos (default: 16)")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace the output, and unfinished work of another backbone"
    )
    parser.add_argument("--skip-unreadable", action="store_true", help="name corrupt photos and leave them out")
    add_hardware(parser, precision="fp32")


def run(args: argparse.Namespace) -> None:
    from dialoggraph.vision import extract

    extract(
        args.image_dir,
        args.backbone,
        args.out,
        batch_size=args.batch_size,
        device=args.device,
        precision=args.precision,
        overwrite=args.overwrite,
        skip_unreadable=args.skip_unreadable,
    )
