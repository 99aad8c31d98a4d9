"""Measure builtin:guess on DATA/photos/val: human dialogs, its edges, its own questions, and "nothing fits well"."""

import argparse
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

import dialoggraph as dg
from benchmarks.find.labels import COCO_QUESTIONS, object_answers
from benchmarks.find.train import fold, trained
from benchmarks.find.tuning import last_scores
from benchmarks.measuring import markdown
from dialoggraph.data.images.photos import open_photos
from dialoggraph.data.io.records import corpus_of_openings
from dialoggraph.data.rounds import CAPTION
from dialoggraph.evaluation.guessing import guess_all, with_shuffled_answers
from dialoggraph.game.photo_search import PhotoSearch
from dialoggraph.game.search_play import play_searches
from dialoggraph.models.finder.finder import Finder
from dialoggraph.models.guesser import Guesser
from dialoggraph.models.vlm.blip import Blip
from dialoggraph.models.vlm.blip_cache import BlipCache
from dialoggraph.nn.reasoners import Inferred
from dialoggraph.nn.retrieval import ranks_among

ROUNDS = 10
SHARES = (0.2, 0.3, 0.4, 0.5, 0.6)
Rows = dict[str, dg.Games]


def human(model: Finder, val: dg.Corpus, pool: dg.Pool, data: Path, part: int) -> Rows:
    photos = open_photos(data / "photos/val")
    rows = {"first look": guess_all(model, val, pool), "second look": guess_all(model, val, pool, photos=photos)}
    ranks = rows["first look"].ranks.copy()
    games = zip(with_shuffled_answers(val), last_scores(model, val, pool), pool.rows_of(val), strict=True)
    for game, (dialog, scores, target) in enumerate(games):
        rescored = model.second_look(scores, dialog, lambda row: photos[pool.keys[row]]) / model.settings.sharpness
        ranks[game, -1] = ranks_among(rescored[None], np.array([target]), pool)[0]
    return rows | {"second look, which alone gets shuffled answers": dg.Games(val, pool, ranks)}


def shuffled(model: Finder, val: dg.Corpus, pool: dg.Pool, data: Path, part: int) -> Rows:
    photos = open_photos(data / "photos/val")
    mixed = with_shuffled_answers(val)[:part]
    return {
        "second look": guess_all(model, val[:part], pool, photos=photos),
        "first look, shuffled answers": guess_all(model, mixed, pool),
        "second look, shuffled answers": guess_all(model, mixed, pool, photos=photos),
    }


def edges(model: Finder, val: dg.Corpus, pool: dg.Pool, data: Path, part: int) -> Rows:
    equal = trained(data, slice(None), graph="constant")
    rows = {"learned edges": _graph_alone(model, val, pool), "equal edges": _graph_alone(equal, val, pool)}

    def with_share(share: float, games: dg.Corpus, images: dg.Pool) -> dg.Games:
        with equal.network.reasoner.register_forward_hook(partial(_caption_share, share)):
            return _graph_alone(equal, games, images)

    best = max(SHARES, key=lambda share: with_share(share, *fold(data))["r1"][-1])
    rows[f"a share of {best} for the caption"] = with_share(best, val, pool)
    for name in list(rows)[1:]:
        print(f"learned edges less {name}: {_with_interval(rows['learned edges'].gain(rows[name]))}")
    return rows


def _graph_alone(model: Finder, games: dg.Corpus, pool: dg.Pool) -> dg.Games:
    """Every round is a node, and nothing is added to the cosines."""
    ranks = Guesser.target_ranks(model, games, pool).reshape(len(games), -1)
    return dg.Games(games, pool, ranks[np.argsort(games.by_image)])


def _caption_share(share: float, _: object, inputs: tuple[Data], inferred: Inferred) -> Inferred:
    graph = inputs[0]
    source = graph.edge_index[0]
    pairs = (graph.ptr.diff() - 2)[graph.batch[source]]
    weights = torch.where(graph.node_type[source] == CAPTION, share, (1 - share) / pairs.clamp_min(1))
    return inferred._replace(alpha=weights.expand_as(inferred.alpha))


def coco(model: Finder, val: dg.Corpus, pool: dg.Pool, data: Path, part: int) -> Rows:
    labels = object_answers(val, data / "subset/objects_val.h5")
    by_id = {dialog.image_id: answers for dialog, answers in zip(val, labels, strict=True)}
    play = partial(play_searches, model, lambda d, q: by_id[d.image_id][q], val, pool, ROUNDS, COCO_QUESTIONS)
    rows = {"information gain": play()}
    return rows | {f"random, seed {seed}": play(_at_random(seed)) for seed in range(2)}


def _at_random(seed: int) -> Callable[[PhotoSearch], str]:
    rng = random.Random(seed)
    return lambda search: rng.choice(sorted(set(COCO_QUESTIONS) - {turn.question for turn in search.turns}))


def answered(model: Finder, val: dg.Corpus, pool: dg.Pool, data: Path, part: int) -> Rows:
    photos = open_photos(data / "photos/val")
    looker = BlipCache(Blip())
    yes, no = (pieces[0] for pieces in looker.blip.pieces(["yes", "no"]))

    def answer(dialog: dg.Dialog, question: str) -> str:
        words = looker.evidence(photos[dialog.image_id], [question]).pieces[0].tolist()
        return "yes" if next((word for word in words if word in (yes, no)), no) == yes else "no"

    starts = {"from the caption": val[:part], "from its first three words": _first_words(val[:part])}
    return {name: play_searches(model, answer, openings, pool, ROUNDS) for name, openings in starts.items()}


def _first_words(games: dg.Corpus) -> dg.Corpus:
    return corpus_of_openings(dg.Dialog(" ".join(d.caption.split()[:3]), (), d.image_id) for d in games)


def fitting(model: Finder, val: dg.Corpus, pool: dg.Pool, data: Path, part: int) -> Rows:
    """Prints how often "nothing fits well" is said, with and without the photo among 731 or 20."""
    rng = np.random.default_rng(0)
    rows = []
    for name, games in ("captions", val), ("first three words", _first_words(val[:part])):
        fits = model.plain_cosines([dialog.caption for dialog in games], pool.vectors) >= model.settings.least_cosine
        with_photo = fits.any(dim=1)
        fits[np.arange(len(games)), pool.rows_of(games)] = False
        few = fits[:, rng.choice(len(pool), 20, replace=False)]
        rows.append([name, *(f"{1 - x.float().mean():.2f}" for x in (with_photo, fits.any(dim=1), few.any(dim=1)))])
    print(markdown(["description", "the photo is among 731", "it is not", "it is not among 20"], rows))
    return {}


def _row(name: str, games: dg.Games) -> list[object]:
    first, last, top_five = (f"{value:.3f}" for value in (games["r1"][0], games["r1"][-1], games["r5"][-1]))
    return [
        name,
        games["games"],
        first,
        last,
        _with_interval(games.gain()),
        top_five,
        games.dialogs.answered.mean().round(1),
    ]


def _with_interval(gain: pd.DataFrame) -> str:
    return "{:+.3f} [{:+.3f}, {:+.3f}]".format(*gain.loc["r1"])


STUDIES = {study.__name__: study for study in (human, shuffled, edges, coco, answered, fitting)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--model", default="builtin:guess")
    parser.add_argument("--part", type=int, default=100, help="the games of the studies that are slow")
    args = parser.parse_args()
    model = dg.load(args.model, device="cpu")
    val = dg.read_dialogs(args.data / "photos/val.json.gz")
    pool = dg.Pool.of_dialogs(val, args.data / "photos/siglip_val.h5")
    for study in args.only:
        rows = [_row(*named) for named in STUDIES[study](model, val, pool, args.data, args.part).items()]
        header = [study, "games", "R@1 at 0", "R@1 at 10", "gain", "R@5 at 10", "rounds"]
        print(markdown(header, rows) if rows else "", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
