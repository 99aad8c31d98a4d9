"""Train a model that ranks answers, next questions or images."""

import argparse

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
    options.add_validation(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="the model folder to write")
    parser.add_argument(
        "--task",
        choices=("answer", "question", "guess", "game"),
        help="what to rank (default: answer); game is REINFORCE",
    )
    parser.add_argument(
        "--preset",
        metavar="NAME",
        help="plus (default), pretrained, paper, lf, lf-att, hre, hrea, mn, mn-att, abot; "
        "to guess: plus (default), pretrained, recap, qbot",
    )
    parser.add_argument("--small", action="store_true", help="a size and a schedule for a CPU")
    parser.add_argument("--config", metavar="YAML", help="settings, which override the preset; flags override both")
    parser.add_argument("--graph", choices=("learned", "constant"), help="constant gives all edges equal weights")
    for name, (kind, meaning) in _NUMBERS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=meaning)
    parser.add_argument("--init", metavar="MODEL", help="fine-tune this model")
    parser.add_argument("--answerer", metavar="MODEL", help="for --task game, the abot that plays with --init")
    options.add_dense(parser)
    parser.add_argument("--resume", action="store_true", help="go on from the checkpoint in --out")
    options.add_overwrite(parser)
    parser.add_argument("--tensorboard", action="store_true", default=None, help="also log to DIR/tensorboard")
    options.add_hardware(parser)


def run(args: argparse.Namespace) -> None:
    given = {name: getattr(args, name) for name in ("task", "graph", "tensorboard", *_NUMBERS)}
    passed_on = ("preset", "small", "config", "init", "answerer", "dense", "resume", "overwrite", "device", "precision")
    dg.train(
        options.dialogs(args.dialogs, args.slice),
        args.out,
        features=options.features(args.features, args.feature_ids),
        val_dialogs=None if args.val_dialogs is None else options.dialogs(args.val_dialogs, args.val_slice),
        val_features=options.features(args.val_features, args.feature_ids),
        **{name: getattr(args, name) for name in passed_on},
        **{name: value for name, value in given.items() if value is not None},
    )
