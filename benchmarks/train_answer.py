"""Train the built-in model ``builtin:answer``, and the same model without photos. A second run resumes.

The graph first learns from the dialogs that have no photo, and then from those that have one. Since the first stage
has not seen those, the second learns how far to trust the text in dialogs that are new to it.
"""

import argparse
import logging
from pathlib import Path

import dialoggraph as dg

TEXT = {"preset": "vqa", "small": True, "pretrained": "sentence-transformers/all-MiniLM-L6-v2"}
PHOTOS = {"epochs": 4, "learning_rate": 1e-2, "text_rate": 0.02, "negative_share": 0.25, "missing_photos": True}


def train_on_photos(dialogs: dg.Corpus, images: str, count: int | None, runs: Path) -> None:
    """Write the model, with weights of half the size, into ``runs/answer``."""
    photos = dg.open_photos(images)
    chosen = {name: photos[name] for name in list(dialogs.image_ids)[:count]}
    model = dg.train(dialogs, runs / "photos", images=chosen, init=runs / "text", resume=True, **PHOTOS)
    model.half().save(runs / "answer", overwrite=True)


def train_control(dialogs: dg.Corpus, runs: Path) -> None:
    dg.train(dialogs, runs / "blind", init=runs / "text", resume=True, **PHOTOS)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogs", required=True, help="all training dialogs")
    parser.add_argument("--photo-dialogs", required=True, help="those of them that have a photo")
    parser.add_argument("--images", required=True, help="the folder with their photos")
    parser.add_argument("--max-photos", type=int, help="look only at the first so many, and learn the rest as text")
    parser.add_argument("--out", required=True, type=Path, help="a folder for the runs; the model is OUT/answer")
    args = parser.parse_args(argv)
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    photos = dg.open_photos(args.images)
    others = [dialog for dialog in dg.read_dialogs(args.dialogs) if dialog.image_id not in photos]
    dg.train(others, args.out / "text", resume=True, **TEXT)
    dialogs = dg.read_dialogs(args.photo_dialogs)
    train_on_photos(dialogs, args.images, args.max_photos, args.out)
    train_control(dialogs, args.out)


if __name__ == "__main__":
    main()
