"""Train a model that ranks answers, next questions or images."""

import argparse
import logging
from functools import partial

import dialoggraph as dg
from dialoggraph.cli import options

_NUMBERS = {
    "epochs": (int, "passes over the dialogs"),
    "max_steps": (int, "stop after this many steps; the schedule stays that of --epochs"),
    "batch_size": (int, "dialogs in a step, over all processes and passes"),
    "learning_rate": (float, "the highest learning rate"),
    "seed": (int, "of the weights, the order of dialogs and dropout"),
    "em_steps": (int, "EM iterations; 0 leaves out the history"),
    "dense_weight": (float, "the relevance loss's share of the loss, from 0 to 1"),
    "accumulate": (int, "split each step into this many passes, to save memory"),
    "workers": (int, "processes that prepare batches"),
    "checkpoint_minutes": (float, "time between checkpoints within an epoch"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_dialogs(parser)
    options.add_features(parser)
    options.add_images(parser, help="a folder with the photos, for a model that reads photos")
    options.add_validation(parser)
    parser.add_argument("--val-images", metavar="DIR", help="their photos (default: --images)")
    parser.add_argument("--out", required=True, metavar="DIR", help="the model folder to write")
    parser.add_argument(
        "--task",
        choices=("answer", "question", "guess", "game"),
        help="what to rank (default: answer); game is REINFORCE",
    )
    parser.add_argument(
        "--preset",
        metavar="NAME",
        help="plus by default; `dialoggraph presets` lists the others",
    )
    parser.add_argument("--small", action="store_true", help="a size and a schedule for a CPU")
    parser.add_argument("--config", metavar="YAML", help="settings, which override the preset; flags override both")
    parser.add_argument("--graph", choices=("learned", "constant"), help="constant gives all edges equal weights")
    parser.add_argument(
        "--link", metavar="NAME", help="what weighs the edges: dot, cued or one that a plugin registers"
    )
    parser.add_argument("--reasoner", metavar="NAME", help="em, a baseline's, or one that a plugin registers")
    parser.add_argument("--word-vectors", metavar="F", help="a GloVe text file to start the word embeddings from")
    parser.add_argument(
        "--missing-photos", action="store_true", default=None, help="with vqa, also learn from dialogs without a photo"
    )
    parser.add_argument("--freeze-words", action="store_true", default=None, help="do not train the word embeddings")
    for name, (kind, meaning) in _NUMBERS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=meaning)
    parser.add_argument(
        "--seeds",
        nargs="+",
        type=options.numbers,
        metavar="N",
        help="train this many seeds, or each of several, into DIR/seed-N for `table`",
    )
    parser.add_argument("--init", metavar="MODEL", help="fine-tune this model")
    parser.add_argument("--answerer", metavar="MODEL", help="for --task game, the abot that plays with --init")
    options.add_dense(parser)
    parser.add_argument("--resume", action="store_true", help="go on from the checkpoint in --out")
    options.add_overwrite(parser)
    parser.add_argument("--tensorboard", action="store_true", default=None, help="also log to DIR/tensorboard")
    options.add_hardware(parser)


_SETTINGS = ("task", "graph", "link", "reasoner", "freeze_words", "missing_photos", "tensorboard", *_NUMBERS)
_PATHS = ("images", "val_images", "config", "init", "word_vectors", "answerer", "dense")
_CHOICES = ("preset", "small", "resume", "overwrite", "device", "precision")


def run(args: argparse.Namespace) -> None:
    given = {name: getattr(args, name) for name in (*_SETTINGS, *_PATHS, *_CHOICES)}
    seeds = [seed for group in args.seeds or () for seed in group]
    train = partial(dg.train_seeds, seeds=seeds[0] if len(seeds) == 1 else seeds) if seeds else dg.train
    try:
        train(
            options.dialogs(args.dialogs, args.slice),
            args.out,
            features=options.features(args.features, args.feature_ids),
            val_dialogs=None if args.val_dialogs is None else options.dialogs(args.val_dialogs, args.val_slice),
            val_features=options.features(args.val_features, args.feature_ids),
            **{name: value for name, value in given.items() if value is not None},
        )
    except KeyboardInterrupt:
        logging.getLogger(__name__).warning("To go on, repeat the command with --resume and without --overwrite")
        raise
