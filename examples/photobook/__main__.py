"""Train a listener for PhotoBook and two controls, score them, and draw a round.

    python -m examples.photobook DIR --out RUN --json

DIR holds logs.zip, data_splits.json and images/. Run the command again to go on after an interrupt.
"""

import argparse
import json
import logging
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import torch

import dialoggraph as dg
from examples.photobook.games import HIGHLIGHTED, Round, read_rounds
from examples.photobook.graphs import graph_of, similarities
from examples.photobook.listener import Listener, Listening
from examples.photobook.rule import by_rule

SCHEDULE = {"batch_size": 64, "learning_rate": 5e-3, "schedule": "one-cycle", "weight_decay": 0.1, "clip_norm": 5.0}
ROWS = {"accuracy": "learned edges", "constant": "equal edges", "shuffled": "shuffled photos", "rule": "a rule"}


def draw(round_: Round, logits: torch.Tensor, weights: torch.Tensor, images: Path, out: Path) -> None:
    view = round_.view
    lines = [f"{'me' if own else 'partner'}: {line}" for line, own in zip(view.lines, view.own, strict=True)]
    said = zip(logits.sigmoid().tolist(), round_.common, strict=True)
    labels = [f"{chance:.0%} common; it {'is' if common else 'is not'}" for chance, common in said]
    photos = [images / photo for photo in view.photos[:HIGHLIGHTED]]
    dg.viz.save_figure(dg.viz.plot_photo_edges(lines, photos, weights.view(-1, HIGHLIGHTED).T, labels), out)


def study(args: argparse.Namespace) -> tuple[dg.Table, int]:
    """Return the table of accuracies, and the number of decisions behind each."""
    splits = read_rounds(args.folder)
    rounds = splits["train"] + splits[args.split]
    first = len(splits["train"])
    views = [round_.view for round_ in rounds]
    common = np.array([round_.common for round_ in rounds])
    fits = similarities(views, args.folder / "images", args.encoder)
    # Either player has a view of each chat, so a word that is counted 10 times was said 5 times.
    tokenizer = dg.data.Tokenizer.fit_texts((line for view in views[:first] for line in view.lines), min_count=10)
    graphs = [graph_of(view, fit, tokenizer) for view, fit in zip(views, fits, strict=True)]
    rng = np.random.default_rng(0)
    shuffled = [graph_of(view, fit[:, rng.permutation(6)], tokenizer) for view, fit in zip(views, fits, strict=True)]

    guesses = defaultdict(list, rule=[np.ravel(list(map(by_rule, views[first:], fits[first:], strict=True)))])
    inputs = {"accuracy": graphs, "constant": graphs, "shuffled": shuffled}
    for seed, (key, own) in product(range(args.seeds), inputs.items()):
        logging.warning("Seed %d, %s", seed, ROWS[key])
        torch.manual_seed(seed)
        listener = Listener(len(tokenizer), equal_edges=key == "constant")
        out = args.out / ROWS[key].replace(" ", "-") / f"seed-{seed}"
        recipe = dg.Recipe(epochs=args.epochs, seed=seed, **SCHEDULE)
        dg.fit(Listening(listener, own[:first], common[:first]), out, recipe, resume=True, precision="fp32")
        guesses[key].append(listener.predict(own[first:])[0].numpy() > 0)
        if (seed, key) == (0, "accuracy"):
            draw(rounds[first], *listener.predict([own[first]]), args.folder / "images", args.out / "round.png")
    truth = common[first:].ravel()
    rows = {label: [{"accuracy": guess == truth} for guess in guesses[key]] for key, label in ROWS.items()}
    return dg.Table.of(rows, np.repeat([round_.game for round_ in rounds[first:]], HIGHLIGHTED)), len(truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN")
    parser.add_argument("--split", choices=("valid", "test"), default="test", help="choose settings on valid")
    parser.add_argument("--seeds", type=int, choices=range(1, 11), default=1, metavar="N")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--encoder", default="google/siglip-base-patch16-224")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("dialoggraph").setLevel(logging.INFO)
    try:
        table, decisions = study(args)
    except (dg.InputError, OSError) as error:
        parser.error(str(error))
    dg.write_table(table, args.out / "table.md")
    print(
        json.dumps(dict(zip(ROWS, table.frame.value, strict=True)) | {"decisions": decisions}) if args.json else table
    )


if __name__ == "__main__":
    main()
