"""Train the built-in model ``builtin:answer``, and the same model without photos. A second run resumes.

The graph first learns from the dialogs that have no photo, and then from those that have one. Since the first stage
has not seen those, the second learns how far to trust the text in dialogs that are new to it.
"""

import argparse
import logging
from pathlib import Path

import dialoggraph as dg

TEXT = {"preset": "vqa", "small": True, "pretrained": "sentence-transformers/all-MiniLM-L6-v2"}
# The head compares each candidate with the others, so it sees whole lists.
PHOTOS = {"epochs": 8, "learning_rate": 1e-2, "text_rate": 0.02, "negative_share": 1.0}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogs", required=True, help="all training dialogs")
    parser.add_argument("--photo-dialogs", required=True, help="those of them that have a photo")
    parser.add_argument("--images", required=True, help="the folder with their photos")
    parser.add_argument(
        "--out", required=True, type=Path, help="the model goes to OUT/answer, the control to OUT/blind"
    )
    args = parser.parse_args(argv)
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    photos = dg.open_photos(args.images)
    others = [dialog for dialog in dg.read_dialogs(args.dialogs) if dialog.image_id not in photos]
    dg.train(others, args.out / "text", resume=True, **TEXT)
    dialogs = dg.read_dialogs(args.photo_dialogs)
    second_stage = {"init": args.out / "text", "resume": True, **PHOTOS}
    model = dg.train(dialogs, args.out / "photos", images=photos, **second_stage)
    model.half().save(args.out / "answer", overwrite=True)
    dg.train(dialogs, args.out / "blind", **second_stage)


if __name__ == "__main__":
    main()
