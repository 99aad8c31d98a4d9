"""Train the built-in model ``builtin:answer``, and the same model without photos. A second run resumes.

The graph first learns from the dialogs that have no photo, and then from those that have one. Since the first stage
has not seen those, the second learns how far to trust the text on dialogs that are new to it.
"""

import argparse
import logging
from pathlib import Path

import dialoggraph as dg

TEXT = {"preset": "vqa", "small": True, "epochs": 6, "checkpoint_minutes": 2}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogs", required=True, help="all training dialogs")
    parser.add_argument("--images", required=True, help="the folder with the photos of some of them")
    parser.add_argument("--out", required=True, type=Path, help="a folder for the runs")
    args = parser.parse_args(argv)
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    photos = dg.open_photos(args.images)
    dialogs = [dialog for dialog in dg.read_dialogs(args.dialogs) if dialog.image_id not in photos]
    dg.train(dialogs, args.out / "text", resume=True, **TEXT)


if __name__ == "__main__":
    main()
