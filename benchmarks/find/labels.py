"""Yes-or-no answers about photos that come from COCO's labels and from dialogs."""

from collections.abc import Iterator

import dialoggraph as dg
from dialoggraph.data.text.normalise import normalise
from dialoggraph.models.finder.questions import COCO_CLASSES, COLORS, is_there

COCO_QUESTIONS = [is_there(thing) for thing in COCO_CLASSES]


def object_answers(corpus: dg.Corpus, objects: str) -> list[dict[str, str]]:
    """For each dialog, the answer to each of `COCO_QUESTIONS`, from regions that start with a one-hot class."""
    regions = dg.open_features(objects)
    answers = []
    for image_id in corpus.image_ids:
        counts = (regions.read([image_id]).regions[0, :, : len(COCO_CLASSES)] > 0).sum(0).tolist()
        said = dict(zip(COCO_QUESTIONS, counts, strict=True)) | {"is there more than one person": counts[0] > 1}
        answers.append({question: "yes" if count else "no" for question, count in said.items()})
    return answers


def color_answers(dialog: dg.Dialog) -> Iterator[tuple[str, str]]:
    """The first colour question of a dialog is mostly about its main subject, and so answers ours for each colour."""
    for question, answer in dialog.history[:3]:
        words = ["gray" if word == "grey" else word for word in normalise(answer)]
        if normalise(question)[:2] == ["what", "color"] and set(words) & set(COLORS):
            yield from ((f"is the main subject {color}", "yes" if color in words else "no") for color in COLORS)
            return
