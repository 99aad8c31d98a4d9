"""Tables 1, 3 and 4 of Zheng et al., with 95% intervals, on any data set.

    python -m benchmarks.tables --dialogs F --features F --val-dialogs F --val-features F --out DIR [--small]

Run it again to resume: finished models are kept, and unfinished ones go on from their checkpoints.
"""

import argparse
import logging
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from multiprocessing import get_context
from typing import Any

import torch

import dialoggraph as dg
from benchmarks.measuring import study_parser
from dialoggraph.cli import options
from dialoggraph.data.corpus import ABSENT, Task
from dialoggraph.data.text.normalise import normalise

# Each row's settings, and its MRR in the paper.
Rows = dict[str, tuple[dict[str, Any], str]]

_TABLE_1 = {
    "paper": "0.6285",
    "lf": "0.5807",
    "lf-att": "",
    "hre": "0.5846",
    "hrea": "0.5868",
    "mn": "0.5965",
    "mn-att": "",
    "san": "0.5764",
    "hiecoatt": "0.5788",
    "amem": "0.6160",
    "hciae": "0.6222",
    "sf": "0.6242",
    "sca": "0.6398",
}
TABLES: dict[str, tuple[Task, Rows]] = {
    "1": ("answer", {preset: ({"preset": preset}, published) for preset, published in _TABLE_1.items()}),
    "3": (
        "question",
        {
            "paper": ({}, "0.4126"),
            "constant graph": ({"graph": "constant"}, "0.4025"),
            "no iteration": ({"em_steps": 0}, "0.3977"),
            "sf": ({"preset": "sf"}, "0.4060"),
        },
    ),
    "4": (
        "answer",
        {
            "paper": ({}, "0.6285"),
            "constant graph": ({"graph": "constant"}, "0.6197"),
            "no iteration": ({"em_steps": 0}, "0.6162"),
            "2 iterations": ({"em_steps": 2}, "0.6213"),
            "4 iterations": ({"em_steps": 4}, "0.6237"),
            "word co-attention": ({"fusion": "word-coattention"}, ""),
        },
    ),
}


def train(args: argparse.Namespace, task: Task, name: str, settings: dict[str, Any]) -> None:
    """Resuming a finished run trains nothing, but checks that it was made from the same data and settings."""
    logging.basicConfig(level=logging.INFO, format=f"{task} {name}: %(message)s", force=True)
    torch.set_num_threads(args.threads)
    dg.train_seeds(
        options.dialogs(args.dialogs, args.slice),
        args.out / task / name,
        args.seeds,
        features=options.features(args.features, args.feature_ids),
        task=task,
        small=args.small,
        config=args.config,
        resume=True,
        device=args.device,
        precision=args.precision,
        **{"preset": "paper"} | settings,
    )


def frequency_prior(train: dg.Corpus, task: Task) -> Callable[..., list[int]]:
    wording = lru_cache(None)(lambda text: tuple(normalise(text)))
    truths = train.truth(task)
    counts = Counter(wording(train.texts[text]) for text in truths[truths != ABSENT].tolist())
    return lambda dialog, question, candidates: [counts[wording(text)] for text in candidates]


def table(args: argparse.Namespace, task: Task, rows: Rows) -> str:
    dialogs = options.dialogs(args.dialogs, args.slice)
    val = dg.build_candidates(options.dialogs(args.val_dialogs, args.val_slice), task, train=dialogs)
    runs: dict[str, Any] = {name: args.out / task / name for name in rows}
    runs["frequency prior"] = dg.evaluate(frequency_prior(dialogs, task), val, task=task)
    features = options.features(args.val_features or args.features, args.feature_ids)
    result = dg.table(runs, val, features, device=args.device, precision=args.precision)
    return result.markdown({"published MRR": [*(published for _, published in rows.values()), ""]})


def main(argv: list[str] | None = None) -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--only", nargs="+", metavar="ROW", help="of each table, only these rows")
    parser.add_argument("--seeds", type=int, default=1, help="with one seed, no difference is called real")
    parser.add_argument("--jobs", type=int, default=1, help="models to train at once, sharing the CPU's threads")
    args = parser.parse_args(argv)
    args.threads = max(1, torch.get_num_threads() // args.jobs)
    chosen = {
        number: (task, {name: row for name, row in rows.items() if name in (args.only or rows)})
        for number, (task, rows) in TABLES.items()
        if number in args.tables
    }
    models = {(task, name): settings for task, rows in chosen.values() for name, (settings, _) in rows.items()}
    with ProcessPoolExecutor(args.jobs, mp_context=get_context("spawn")) as pool:
        for job in [pool.submit(train, args, *key, settings) for key, settings in models.items()]:
            job.result()
    text = "\n\n".join(f"### Table {number}\n\n{table(args, *content)}" for number, content in chosen.items())
    (args.out / "tables.md").write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
