"""The whole job on generated scenes, where the true structure is known."""

import logging
from itertools import count
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from dialoggraph.atomic import StrPath, replacing, write_bytes
from dialoggraph.data.io.dialog_files import read_dialogs
from dialoggraph.data.synthetic.scenes import Scene, make_scenes, write_scenes
from dialoggraph.errors import InputError
from dialoggraph.evaluation.antecedents import heaviest_credit
from dialoggraph.evaluation.evaluator import evaluate
from dialoggraph.evaluation.results import Evaluation
from dialoggraph.models.loading import as_ranker
from dialoggraph.models.ranker import Ranker
from dialoggraph.vision.source import ImageSource
from dialoggraph.workflows.explain import explain
from dialoggraph.workflows.train import train

TRAIN_SCENES, VAL_SCENES, PHOTOS = 3000, 300, 16
PICTURES = ("structure.png", "dialog.png", "report.html")
MARK = ".dialoggraph-demo"
# No loss on the edges and no way around them: whatever structure appears is learned from the answers alone.
SETTINGS: dict[str, Any] = {
    "word_size": 32,
    "hidden_size": 64,
    "epochs": 10,
    "learning_rate": 0.01,
    "dropout": 0.0,
    "word_dropout": 0.0,
    "negative_share": 1.0,
    "link_weight": 0.0,
    "entropy_weight": 0.0,
    "history_mean": False,
    "edge_dropout": 0.0,
    "weight_decay": 0.05,
    "word_rate": 1.0,
    "cooccurrence_start": False,
}

log = logging.getLogger(__name__)


def demo(
    out: StrPath | None = None, *, preset: str = "plus", seed: int = 0, overwrite: bool = False, **settings: Any
) -> pd.DataFrame:
    """Generate scenes, train with a learned and with a constant graph, evaluate both, and draw the structure.

    Args:
        out: A folder that is new, empty or an earlier demo's; by default a new one in ``runs``.
        preset: "plus" or "paper".
        seed: The seed of the scenes and of training.
        overwrite: Whether to replace an earlier demo. No other file is ever replaced.
        settings: Any setting by name, as for `train`.

    Returns:
        A row for each graph with ``mrr`` and ``r1``. On the rounds with a pronoun it has ``pronoun_r1``, and
        ``planted_edge``, which is how often the heaviest edge into the query is the planted one.
    """
    fresh = (Path("runs", f"demo-{number}" if number > 1 else "demo") for number in count(1))
    root = next(path for path in fresh if not path.exists()) if out is None else Path(out)
    _claim(root, overwrite)
    data = root / "data"
    scenes = make_scenes(TRAIN_SCENES + VAL_SCENES, seed)
    held_out = scenes[TRAIN_SCENES:]
    write_scenes(scenes[:TRAIN_SCENES], data, "train")
    write_scenes(held_out, data, "val")
    shown = max(held_out, key=_interest)
    for scene in (*held_out[:PHOTOS], shown):
        with replacing(data / "images" / f"{scene.dialog.image_id}.png") as scratch:
            scene.render().save(scratch)

    val = data / "val.json", data / "val.h5"
    rows = {}
    for graph in ("learned", "constant"):
        log.info("With a %s graph:", graph)
        chosen: dict[str, Any] = {**SETTINGS, "graph": graph, "seed": seed, **settings}
        model = train(
            data / "train.json",
            root / graph,
            features=data / "train.h5",
            val_dialogs=val[0],
            val_features=val[1],
            preset=preset,
            small=True,
            overwrite=overwrite,
            precision="fp32",
            **chosen,
        )
        result = cast(Evaluation, evaluate(model, *val, precision="fp32"))
        rows[graph] = {
            "mrr": result["mrr"],
            "r1": result["r1"],
            "pronoun_r1": result.by("pronoun").r1[True],
            "planted_edge": _planted_edge_share(as_ranker(model), held_out, *val),
        }

    picture: dict[str, Any] = {"images": data / "images", "image_id": shown.dialog.image_id}
    explain(root / "learned", *val, out=root / "structure.png", round_id=max(shown.antecedents), **picture)
    explain(root / "learned", *val, out=root / "dialog.png", whole_dialog=True, heat_maps=True, **picture)
    explain(root / "learned", *val, out=root / "report.html", images=data / "images", max_dialogs=PHOTOS)
    log.info("The pictures are %s and %s", root / "structure.png", root / "dialog.png")
    log.info("To step through the dialogs, open %s in a browser", root / "report.html")
    return pd.DataFrame.from_dict(rows, orient="index")


def _claim(root: Path, overwrite: bool) -> None:
    if root.exists() and not (root.is_dir() and (overwrite or not any(root.iterdir()))):
        raise InputError.at(root, None, "it already exists: use another `out`, or `overwrite=True`")
    found = [name for name in ("data", "learned", "constant", *PICTURES) if (root / name).exists()]
    if found and not (root / MARK).exists():
        raise InputError.at(
            root, None, f"its {', '.join(found)} may be lost, and it is not a demo's: use another `out`"
        )
    write_bytes(root / MARK, b"")


def _interest(scene: Scene) -> tuple[bool, int]:
    """A scene to show ends on a pronoun that reaches a good way back. The model has no say in the choice."""
    last = len(scene.dialog.history)
    return last - scene.antecedents.get(last, last) == 4, len(scene.antecedents)


def _planted_edge_share(model: Ranker, scenes: list[Scene], dialogs: Path, features: Path) -> float:
    corpus = read_dialogs(dialogs)
    planted = {
        start + round_id - 1: node
        for start, scene in zip(corpus.round_ptr, scenes, strict=False)
        for round_id, node in scene.antecedents.items()
    }
    weights = model.score_rounds(corpus, np.array(list(planted)), ImageSource.of(features)).weights
    return float(np.mean([heaviest_credit(weights[row], [node]) for row, node in enumerate(planted.values())]))
