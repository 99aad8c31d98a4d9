"""Tables 3 and 4 of Zheng et al. and the baseline table, with 95% intervals, on any data set.

    python -m benchmarks.tables --dialogs F --features F --val-dialogs F --val-features F --out DIR [--small]

Run it again to resume: finished models are kept, and unfinished ones go on from their checkpoints.
"""

import argparse
import logging
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from multiprocessing import get_context
from typing import Any, NamedTuple

import torch

import dialoggraph as dg
from benchmarks.measuring import markdown, study_parser
from dialoggraph.cli import options
from dialoggraph.data.corpus import ABSENT, Task
from dialoggraph.data.text.normalise import normalise

MODELS: dict[str, dict[str, Any]] = {
    "paper": {},
    "constant": {"graph": "constant"},
    "no-iteration": {"em_steps": 0},
    "question": {"task": "question"},
    "question-constant": {"task": "question", "graph": "constant"},
    "question-no-iteration": {"task": "question", "em_steps": 0},
    "2-iterations": {"em_steps": 2},
    "4-iterations": {"em_steps": 4},
    "word-coattention": {"fusion": "word-coattention"},
    **{preset: {"preset": preset} for preset in ("lf", "lf-att", "hre", "hrea", "mn", "mn-att")},
}


class Row(NamedTuple):
    """``model`` is a key of MODELS, or None for the frequency prior. ``published`` is the paper's MRR."""

    label: str
    model: str | None
    published: str = ""


TABLES: dict[str, tuple[Task, list[Row]]] = {
    "Table 3: VisDial-Q": (
        "question",
        [
            Row("full, 3 iterations", "question", "0.4126"),
            Row("constant graph", "question-constant", "0.4025"),
            Row("no iteration (no history)", "question-no-iteration", "0.3977"),
            Row("question-frequency prior", None),
        ],
    ),
    "Table 4: ablations": (
        "answer",
        [
            Row("full, 3 iterations", "paper", "0.6285"),
            Row("constant graph", "constant", "0.6197"),
            Row("no iteration (no history)", "no-iteration", "0.6162"),
            Row("2 iterations", "2-iterations", "0.6213"),
            Row("4 iterations", "4-iterations", "0.6237"),
            Row("word-level co-attention", "word-coattention"),
        ],
    ),
    "Baselines": (
        "answer",
        [
            Row("`paper`", "paper", "0.6285 / 0.6137"),
            Row("`lf`", "lf", "0.5807 / 0.5542"),
            Row("`lf-att`", "lf-att", "- / 0.5707"),
            Row("`hre`", "hre", "0.5846 / 0.5416"),
            Row("`hrea`", "hrea", "0.5868 / -"),
            Row("`mn`", "mn", "0.5965 / 0.5549"),
            Row("`mn-att`", "mn-att", "- / 0.5690"),
            Row("answer-frequency prior", None),
        ],
    ),
}


def validation_set(args: argparse.Namespace, task: Task) -> dg.Corpus:
    train = options.dialogs(args.dialogs, args.slice)
    return dg.build_candidates(options.dialogs(args.val_dialogs, args.val_slice), task, train=train)


def train_and_rank(args: argparse.Namespace, name: str) -> None:
    """Resuming a finished run trains nothing, but checks that it was made from the same data and settings."""
    logging.basicConfig(level=logging.INFO, format=f"{name}: %(message)s", force=True)
    torch.set_num_threads(args.threads)
    hardware = {"device": args.device, "precision": args.precision}
    model = dg.train(
        options.dialogs(args.dialogs, args.slice),
        args.out / name,
        features=options.features(args.features, args.feature_ids),
        small=args.small,
        config=args.config,
        resume=True,
        **{"preset": "paper", **MODELS[name], **hardware},
    )
    features = options.features(args.val_features or args.features, args.feature_ids)
    evaluation = dg.evaluate(model, validation_set(args, model.task), features, **hardware)
    evaluation.write_ranks(args.out / name / "ranks.json")


def frequency_prior(train: dg.Corpus, val: dg.Corpus, task: Task) -> dg.Evaluation:
    wording = lru_cache(None)(lambda text: tuple(normalise(text)))
    truths = train.truth(task)
    counts = Counter(wording(train.texts[text]) for text in truths[truths != ABSENT].tolist())
    return dg.evaluate(lambda dialog, question, candidates: [counts[wording(c)] for c in candidates], val, task=task)


def table(args: argparse.Namespace, task: Task, rows: list[Row]) -> str:
    train, val = options.dialogs(args.dialogs, args.slice), validation_set(args, task)
    results = [
        frequency_prior(train, val, task) if row.model is None else dg.score(args.out / row.model / "ranks.json", val)
        for row in rows
    ]
    lines = []
    for row, result in zip(rows, results, strict=True):
        mrr = "{value:.3f} [{low:.3f}, {high:.3f}]".format(**result.intervals().loc["mrr"])
        gap = "{difference:+.3f} [{low:+.3f}, {high:+.3f}]".format(**dg.compare(result, results[0]).loc["mrr"])
        recalls = [f"{result[name]:.3f}" for name in ("r1", "r5", "r10")]
        lines.append(
            [row.label, mrr, gap * (row is not rows[0]), *recalls, f"{result['mean_rank']:.1f}", row.published]
        )
    header = ("model", "MRR", "MRR less the first row's", "R@1", "R@5", "R@10", "mean rank", "published MRR")
    return markdown(header, lines)


def main(argv: list[str] | None = None) -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--jobs", type=int, default=1, help="models to train at once, sharing the CPU's threads")
    args = parser.parse_args(argv)
    args.threads = max(1, torch.get_num_threads() // args.jobs)
    with ProcessPoolExecutor(args.jobs, mp_context=get_context("spawn")) as pool:
        list(pool.map(train_and_rank, [args] * len(MODELS), MODELS))
    text = "\n\n".join(f"### {title}\n\n{table(args, *content)}" for title, content in TABLES.items())
    (args.out / "tables.md").write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
