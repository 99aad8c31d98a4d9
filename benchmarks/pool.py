"""Ranking at the paper's size against the bare matrix products, and in a pool of a million images.

    python -m benchmarks.pool

The second part writes 3 GB to the temporary folder.
"""

import argparse
import tempfile
from pathlib import Path

import h5py
import numpy as np
import torch

import dialoggraph as dg
from benchmarks.measuring import in_fresh_process, markdown, seconds
from dialoggraph.nn.retrieval import QUERIES_AT_ONCE, ranks_in_pool

GAMES, GUESSES, WIDTH = 9628, 11, 4096
LARGE_POOL, LARGE_WIDTH, LARGE_GAMES = 10**6, 768, 100


def paper_size(bare: bool) -> float:
    images, queries = torch.randn(GAMES, WIDTH), torch.randn(GAMES * GUESSES, WIDTH)
    if bare:
        out = torch.empty(QUERIES_AT_ONCE, GAMES)
        return seconds(lambda: [torch.mm(q, images.T, out=out[: len(q)]) for q in queries.split(QUERIES_AT_ONCE)])
    return seconds(lambda: ranks_in_pool(queries, np.arange(GAMES).repeat(GUESSES), dg.Pool(images)))


def large_pool(path: Path) -> float:
    queries, targets = torch.randn(LARGE_GAMES * GUESSES, LARGE_WIDTH), np.arange(LARGE_GAMES).repeat(GUESSES)
    return seconds(lambda: ranks_in_pool(queries, targets, dg.Pool(path)))


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, rng = Path(folder, "pool.h5"), np.random.default_rng(0)
        with h5py.File(path, "w") as file:
            file["image_id"] = np.arange(LARGE_POOL)
            features = file.create_dataset("features", (LARGE_POOL, LARGE_WIDTH), np.float32)
            for start in range(0, LARGE_POOL, 10_000):
                features[start : start + 10_000] = rng.random((10_000, LARGE_WIDTH), np.float32)
        jobs = {
            f"{GAMES:,} games x {GUESSES} guesses, {GAMES:,} images of {WIDTH:,}: `torch.mm` alone": (paper_size, True),
            "the same, ranked": (paper_size, False),
            f"{LARGE_GAMES} games, {LARGE_POOL:,} images of {LARGE_WIDTH} read from HDF5": (large_pool, path),
        }
        results = {name: in_fresh_process(*job) for name, job in jobs.items()}
    print(
        markdown(("job", "time", "peak memory"), ((k, f"{s:.1f} s", f"{gb:.2f} GB") for k, (s, gb) in results.items()))
    )


if __name__ == "__main__":
    main()
