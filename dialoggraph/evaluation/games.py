"""The outcome of GuessWhich games: where each target image stood after every round, and the analyses of that."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dialoggraph.atomic import StrPath
from dialoggraph.data.corpus import Corpus
from dialoggraph.data.images.pool import Pool
from dialoggraph.data.io.dialog_files import write_dialogs
from dialoggraph.errors import InputError
from dialoggraph.evaluation.bootstrap import bootstrap_rows
from dialoggraph.nn.retrieval import largest_cosines

if TYPE_CHECKING:
    import pandas as pd

NEIGHBOURS = 20
CUTS = (1, 5, 10)


def game_terms(ranks: np.ndarray, pool_size: int) -> dict[str, np.ndarray]:
    """Each game's term ``[G, T + 1]`` of each metric that is a mean, from the target's ranks ``[G, T + 1]``.

    Hits@k asks whether the target was in the top k at any round so far. BRI is the trapezoid mean, over the rounds
    so far, of the logarithm of the best rank until then.
    """
    best = np.minimum.accumulate(ranks, axis=1)
    log_best = np.log(best)
    area = np.cumsum((log_best[:, 1:] + log_best[:, :-1]) / 2, axis=1) / np.arange(1, ranks.shape[1])
    return {
        "mpr": 100 * (1 - ranks / pool_size),
        **{f"r{k}": (ranks <= k).astype(float) for k in CUTS},
        **{f"hits{k}": (best <= k).astype(float) for k in CUTS},
        "bri": np.hstack([log_best[:, :1], area]),
    }


@dataclass(frozen=True, eq=False)
class Games:
    """``ranks[g, t]`` is the rank, from 1, of dialog g's image in the pool after t rounds; round 0 is the caption.

    A dialog that has ended keeps its last rank. ``games["mpr"]`` is one of the `metrics`.
    """

    dialogs: Corpus
    pool: Pool
    ranks: np.ndarray

    def __getitem__(self, metric: str) -> Any:
        return self.metrics[metric]

    def __repr__(self) -> str:
        ends = (f"{name}={self[name][0]:.4g} to {self[name][-1]:.4g}" for name in ("mpr", "r1", "median_rank"))
        return f"Games({', '.join(ends)}, games={len(self.ranks)}, pool={len(self.pool)})"

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """A list over the rounds for each metric, and the counts ``games``, ``pool`` images and ``below_chance``."""
        means = {name: terms.mean(axis=0).tolist() for name, terms in self._terms.items()}
        counts = {"games": len(self.ranks), "pool": len(self.pool), "below_chance": int(self._below_chance.sum())}
        return means | {"median_rank": np.median(self.ranks, axis=0).tolist()} | counts

    def by_round(self) -> pd.DataFrame:
        """The `metrics` as a table with a row for each round."""
        import pandas as pd

        return pd.DataFrame({k: v for k, v in self.metrics.items() if isinstance(v, list)}).rename_axis("round_id")

    def intervals(self, confidence: float = 0.95, seed: int = 0) -> pd.DataFrame:
        """For each ``metric`` and ``round_id`` its ``value``, and ``low`` and ``high`` from a bootstrap over games."""
        import pandas as pd

        tables = {}
        for name, terms in (self._terms | {"median_rank": self.ranks[self.dialogs.by_image]}).items():
            low, high = bootstrap_rows(terms, confidence, seed, median=name == "median_rank")
            tables[name] = pd.DataFrame({"value": self[name], "low": low, "high": high})
        return pd.concat(tables, names=["metric", "round_id"])

    def gain(self, over: Games | None = None, confidence: float = 0.95, seed: int = 0) -> pd.DataFrame:
        """The last round less round 0, or less the last round of games on the same images, with paired intervals."""
        import pandas as pd

        if over is not None and (sorted(over.dialogs.image_keys), over.pool.keys) != (
            sorted(self.dialogs.image_keys),
            self.pool.keys,
        ):
            raise InputError("the two sets of games are not about the same images in the same pool")
        rows = {}
        for name, terms in self._terms.items():
            change = terms[:, -1:] - (terms[:, :1] if over is None else over._terms[name][:, -1:])
            rows[name] = change.mean(), *bootstrap_rows(change, confidence, seed)[:, 0]
        return pd.DataFrame.from_dict(rows, orient="index", columns=["difference", "low", "high"])

    def table(self) -> pd.DataFrame:
        """A row for each game: ``image_id``, ``caption``, the last ``rank``, ``below_chance`` and `density`."""
        import pandas as pd

        corpus = self.dialogs
        columns = {
            "image_id": [corpus.image_id(game) for game in range(len(corpus))],
            "caption": [corpus.texts[text] for text in corpus.caption],
            "rank": self.ranks[:, -1],
            "below_chance": self._below_chance,
            "density": self.density,
        }
        return pd.DataFrame(columns)

    def histogram(self, bins: int = 32) -> pd.DataFrame:
        """How many ``games`` ended with a rank from ``first`` to ``last``, in at most ``bins`` equal ranges."""
        import pandas as pd

        width = -(-len(self.pool) // bins)
        first = np.arange(1, len(self.pool) + 1, width)
        games = np.bincount((self.ranks[:, -1] - 1) // width, minlength=len(first))
        return pd.DataFrame({"first": first, "last": np.minimum(first + width - 1, len(self.pool)), "games": games})

    @cached_property
    def density(self) -> np.ndarray:
        """``[G]``: the mean cosine distance from each target to its 20 nearest images. Lower is denser."""
        if len(self.pool) == 1:
            return np.full(len(self.ranks), np.nan)
        targets = self.pool.take(self.pool.rows_of(self.dialogs))
        return 1 - largest_cosines(targets, self.pool, min(NEIGHBOURS + 1, len(self.pool)))[:, 1:].mean(dim=1).numpy()

    def density_correlation(self) -> tuple[float, float]:
        """Spearman's correlation of the last rank with `density`, and its p-value; NaN if either is constant."""
        from scipy.stats import spearmanr

        if not (np.ptp(self.ranks[:, -1]) > 0 and np.ptp(self.density) > 0):
            return np.nan, np.nan
        result = spearmanr(self.ranks[:, -1], self.density)
        return float(result.statistic), float(result.pvalue)

    def write_dialogs(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the games' dialogs, as `write_dialogs` does."""
        write_dialogs(self.dialogs, path, overwrite=overwrite)

    @cached_property
    def _terms(self) -> dict[str, np.ndarray]:
        # In a fixed order, so that the order of a file's records shows in no figure.
        return game_terms(self.ranks[self.dialogs.by_image], len(self.pool))

    @property
    def _below_chance(self) -> np.ndarray:
        return self.ranks[:, -1] > (len(self.pool) + 1) / 2
