"""The finder's few weights, fitted on games that its graph and probes were not trained on."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from msgspec.structs import replace
from torch import Tensor
from tqdm import tqdm

import dialoggraph as dg
from dialoggraph.data.images.photos import Photos
from dialoggraph.models.finder.finder import Finder
from dialoggraph.models.finder.reading import Reading
from dialoggraph.models.finder.second_look import KINDS, MOST_PHOTOS, in_doubt

# The share of captions for which "nothing fits well" would be said of their own photo.
FALSE_ALARMS = 0.02


def last_scores(model: Finder, games: dg.Corpus, pool: dg.Pool, **settings: float) -> Tensor:
    """``[G, N]`` scores after each game's last round, with some settings changed."""
    probes = model.probes()
    readings = [Reading.of(dialog, probes) for dialog in games]
    hubness = model.hubness(pool.vectors)
    kept = model.settings
    model.settings = replace(kept, **settings)
    pairs = zip(readings, model.graph_guesses(readings), strict=True)
    scores = torch.stack([model.scores(*pair, probes, pool.vectors, hubness)[-1] for pair in pairs])
    model.settings = kept
    return scores


def likeliest_weights(terms: Tensor, fixed: Tensor, targets: Tensor) -> list[float]:
    """The K weights on ``terms`` ``[G, N, K]`` that, added to ``fixed`` ``[G, N]``, make the targets likeliest."""
    weights = torch.zeros(terms.size(2), requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        total = F.cross_entropy(fixed + terms @ weights, targets, reduction="sum") + weights.square().sum() / 2
        total.backward()
        return total.detach()

    optimizer.step(loss)
    return weights.tolist()


def first_look_settings(model: Finder, games: dg.Corpus, pool: dg.Pool) -> dict[str, Any]:
    """The sharpness, the weights of hubness and answers, and the cosine below which nothing fits well."""
    cosines, less_hubness, with_answers = (
        last_scores(model, games, pool, sharpness=1.0, hubness_weight=hubness, answer_weight=answers)
        for hubness, answers in ((0, 0), (1, 0), (0, 1))
    )
    terms = torch.stack([100 * cosines, 100 * (less_hubness - cosines), with_answers - cosines], dim=2)
    sharpness, hubness, answers = likeliest_weights(terms, torch.zeros_like(cosines), torch.tensor(pool.rows_of(games)))
    own = model.plain_cosines([dialog.caption for dialog in games], pool.vectors[pool.rows_of(games)]).diagonal()
    return {
        "sharpness": round(100 * max(sharpness, 0.01), 1),
        "hubness_weight": round(max(hubness / sharpness, 0), 2),
        "answer_weight": round(max(answers, 0), 2),
        "least_cosine": round(float(np.quantile(own, FALSE_ALARMS)), 3),
    }


def look_weights(model: Finder, games: dg.Corpus, pool: dg.Pool, photos: Photos) -> tuple[float, ...]:
    """The second look's weights, from the games whose target is among the photos in doubt."""
    terms = torch.zeros(len(games), MOST_PHOTOS, len(KINDS))
    fixed = torch.full((len(games), MOST_PHOTOS), -torch.inf)
    targets = torch.full((len(games),), -1)
    played = zip(games, last_scores(model, games, pool), pool.rows_of(games).tolist(), strict=True)
    for game, (dialog, scores, target) in enumerate(tqdm(played, "second look", len(games), disable=None)):
        if target in (rows := in_doubt(scores)):
            looks = [model.second_look.agreement(photos[pool.keys[row]], dialog) for row in rows]
            terms[game, : len(rows)] = torch.stack(looks)
            fixed[game, : len(rows)] = scores[rows]
            targets[game] = rows.index(target)
    used = targets >= 0
    return tuple(round(weight, 2) for weight in likeliest_weights(terms[used], fixed[used], targets[used]))
