"""Time and memory at the size of VisDial v1.0 train, on generated files.

    python -m benchmarks.scale DIR

DIR takes about 4 GB, and must be on a file system with sparse files.
"""

import argparse
import os
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import dialoggraph as dg
from benchmarks import generated
from benchmarks.measuring import in_fresh_process, markdown, timed_command

EPOCHS, EPOCH_DIALOGS = 5, 3200


def command(*arguments: object) -> tuple[str, str]:
    """A whole command's time and peak memory."""
    taken, peak = timed_command(*arguments)
    return f"{taken:.1f} s", f"{peak:.2f} GB"


def read_rows(features: Path, batches: int) -> float:
    start, store = time.perf_counter(), dg.open_features(features)
    keys = np.random.default_rng(0).permutation(list(store.keys()))
    for batch in keys[: 32 * batches].reshape(batches, 32):
        store.read(batch.tolist())
    return time.perf_counter() - start


def memory_by_epoch(folder: Path, workers: int) -> list[str]:
    """The peak in each epoch of the proportional set size, which counts shared pages once, over all processes."""
    out, done, peaks = folder / f"epochs-{workers}", threading.Event(), [0.0] * (EPOCHS + 1)
    shutil.rmtree(out, ignore_errors=True)
    corpus = dg.read_dialogs(folder / "train.json")[:EPOCH_DIALOGS]

    def watch() -> None:
        while not done.wait(0.2):
            epoch = len(pd.read_csv(out / "metrics.csv")) if (out / "metrics.csv").exists() else 0
            try:
                family = [psutil.Process(), *psutil.Process().children(recursive=True)]
                peaks[epoch] = max(peaks[epoch], sum(member.memory_full_info().pss for member in family) / 1e9)
            except psutil.NoSuchProcess:  # a worker ended meanwhile
                continue

    threading.Thread(target=watch, daemon=True).start()
    size = {"small": True, "hidden_size": 16, "word_size": 16}
    dg.train(corpus, out, features=folder / "features.h5", epochs=EPOCHS, workers=workers, **size)
    done.set()
    return [f"{peak:.2f} GB" for peak in peaks[:EPOCHS]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--parts", nargs="+", default=(parts := ["start", "candidates", "rows", "epochs"]), choices=parts
    )
    args = parser.parse_args()
    folder, rows = args.folder, []
    folder.mkdir(parents=True, exist_ok=True)
    dialogs, bare, features = folder / "train.json", folder / "bare.json", folder / "features.h5"
    if not features.exists():
        in_fresh_process(generated.write_dialogs, dialogs, True)
        in_fresh_process(generated.write_dialogs, bare, False)
        generated.write_sparse_features(features)
    print(f"dialogs: {dialogs.stat().st_size / 1e9:.2f} GB, features: {features.stat().st_size / 1e9:.1f} GB\n")
    os.environ["DIALOGGRAPH_CACHE"] = str(folder / "cache")

    if "start" in args.parts:
        one_step = ("train", "--dialogs", dialogs, "--features", features, "--max-steps", 1, "--overwrite")
        for model in ("--preset paper", "--preset plus", "--preset paper --small"):
            shutil.rmtree(folder / "cache", ignore_errors=True)
            for start in ("first", "later"):
                figures = command(*one_step, *model.split(), "--out", folder / "run")
                rows.append((f"`train {model} --max-steps 1`, {start} start", *figures))
    if "candidates" in args.parts:
        shutil.rmtree(folder / "cache", ignore_errors=True)
        rows.append(("`candidates`", *command("candidates", "--dialogs", bare, "--out", folder / "built.json")))
    if "rows" in args.parts:
        taken, peak = in_fresh_process(read_rows, features, 1000)
        rows.append(("reading 32,000 random rows (9.4 GB) of the features", f"{taken:.1f} s", f"{peak:.2f} GB"))
    if rows:
        print(markdown(("job", "time", "peak memory"), rows), end="\n\n", flush=True)
    if "epochs" in args.parts:
        flat = [(workers, *in_fresh_process(memory_by_epoch, folder, workers)[0]) for workers in (0, 2)]
        print(markdown(("workers", *(f"epoch {n + 1}" for n in range(EPOCHS))), flat))


if __name__ == "__main__":
    main()
