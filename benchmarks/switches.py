"""After a change of topic, does the chat know what "it" is?

A case is a dialog whose last rounds name a new thing, and a question about that thing's colour with a pronoun.
Cases come from a JSON Lines file, or are made by rule from the colour questions of any dialogs.
"""

import argparse
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import dialoggraph as dg
from dialoggraph.data.text.normalise import normalise
from dialoggraph.models.vqa.mentions import COLOURS

NAMING = ("can you see the {}", "do you see the {}", "what about the {}", "is the {} visible")
ABSENT_THINGS = ("violin", "ladder", "tractor", "candle", "horse")


def made_cases(dialogs: dg.Corpus) -> Iterator[dict]:
    """One case for each "what color is the X" whose X the caption lacks; half have a denied thing after it."""
    rng = random.Random(0)
    for dialog in dialogs:
        for number, (question, answer) in enumerate(dialog.history):
            found = re.fullmatch(r"what color (is|are) the (\w+(?: \w+)?)", question)
            right = sorted(COLOURS.intersection(normalise(answer)))
            if found and right and found[2].split()[-1].rstrip("s") not in dialog.caption:
                history = [*dialog.history[:number], (rng.choice(NAMING).format(found[2]), "yes")]
                history += [(f"is there a {rng.choice(ABSENT_THINGS)}", "no")] * rng.randrange(2)
                asked = "what color is it" if found[1] == "is" else "what color are they"
                case = {"image_id": dialog.image_id, "caption": dialog.caption, "history": history}
                yield case | {"question": asked, "named": question, "node": number + 1, "right": right}


def is_right(reply: dg.Prediction, case: dict) -> bool:
    """The first colour that the reply names is one of the human answer's."""
    words = ["gray" if word == "grey" else word for word in normalise(reply.best)]
    right = {"gray" if word == "grey" else word for word in case["right"]}
    return next((word for word in words if word in COLOURS | right), None) in right


def measure(model: dg.Ranker, cases: list[dict], photos) -> dict[str, float]:
    """The share of the cases that each way of asking gets right, through `dg.chat`."""
    counts: Counter[str] = Counter()
    for case in cases:
        chat = dg.chat(photos[case["image_id"]], case["caption"], model)
        chat.dialog = replace(chat.dialog, history=case["history"])
        reply = chat.answer(case["question"])
        counts["with a pronoun"] += is_right(reply, case)
        counts["by name"] += is_right(chat.answer(case["named"]), case)
        with model.reasoner.conv.link.register_forward_hook(lambda _, __, logits: logits * 0):
            counts["with a pronoun and equal edges"] += is_right(chat.answer(case["question"]), case)
        counts["read exactly as by name"] += normalise(reply.read_as) == normalise(case["named"])
        counts["heaviest edge is the naming round"] += reply.structure.matrix()[-1].argmax() == case["node"]
    return {name: count / len(cases) for name, count in counts.items()}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--cases", type=Path, help="a JSON Lines file of cases")
    source.add_argument("--dialogs", help="dialogs to make cases from")
    parser.add_argument("--images", required=True)
    parser.add_argument("--model", default="builtin:answer")
    args = parser.parse_args(argv)
    if args.cases:
        cases = [json.loads(line) for line in args.cases.read_text().splitlines()]
    else:
        cases = list(made_cases(dg.read_dialogs(args.dialogs)))
    print(f"{len(cases)} cases")
    for name, share in measure(dg.load(args.model), cases, dg.open_photos(args.images)).items():
        print(f"{share:6.1%}  {name}")


if __name__ == "__main__":
    main()
