"""The fast path against the plain one, at the paper's size, with batch building included.

    python -m benchmarks.speed DATA

DATA holds subset/train.json.gz (for the vocabulary), official/val.json.gz (32 dialogs make a training step)
and subset/val.json.gz (evaluated whole). Features are 36 x 2048 random numbers in an HDF5 file.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import h5py
import numpy as np
import torch

import dialoggraph as dg
from benchmarks.measuring import in_fresh_process, markdown, seconds
from benchmarks.plain import Plain
from dialoggraph.data import Tokenizer
from dialoggraph.hardware import Hardware
from dialoggraph.models.settings import ImageInput
from dialoggraph.processes import Processes
from dialoggraph.training.checkpoint import FORMAT_VERSION, Progress
from dialoggraph.training.ranking import RankingObjective
from dialoggraph.training.resolving import resolve
from dialoggraph.training.schedule import Share
from dialoggraph.training.trainer import Trainer

REGIONS, WIDTH, BATCH = 36, 2048, 32
STEP_DIALOGS, EVALUATED_DIALOGS = "official/val.json.gz", "subset/val.json.gz"


def write_features(data: Path, path: Path) -> None:
    keys = sorted(
        {key for name in (STEP_DIALOGS, EVALUATED_DIALOGS) for key in dg.read_dialogs(data / name).image_keys}
    )
    with h5py.File(path, "w") as file:
        file["image_id"] = np.array(keys, int)
        file["features"] = np.random.default_rng(0).random((len(keys), REGIONS, WIDTH), np.float32)


def paper_model(data: Path) -> dg.Model:
    torch.manual_seed(0)
    tokenizer = Tokenizer.fit(dg.read_dialogs(data / "subset/train.json.gz"))
    return dg.Model(resolve("paper").model, tokenizer, ImageInput(WIDTH))


def time_step(data: Path, features: Path, way: str) -> float:
    """The mean over the file's three batches, after a step on two dialogs to warm up."""
    model, corpus, store = paper_model(data), dg.read_dialogs(data / STEP_DIALOGS), dg.open_features(features)
    if way == "plain":
        plain, optimizer = Plain(model.train(), corpus, store), torch.optim.Adam(model.parameters())

        def step(dialogs: np.ndarray) -> None:
            optimizer.zero_grad()
            plain.loss(dialogs.tolist()).backward()
            optimizer.step()
    else:
        settings = resolve("paper")
        objective = RankingObjective(model, corpus, store, settings.training)
        progress = Progress(FORMAT_VERSION, settings.model, settings.training, objective.fingerprint)
        trainer = Trainer(objective, progress, settings.run, Hardware.choose("cpu", way), Processes(), features.parent)

        def step(dialogs: np.ndarray) -> None:
            trainer.step(iter([objective.make_batch(Share(dialogs, dialogs, 0, progress.step))]))

    step(np.arange(2))
    return statistics.mean(seconds(step, batch) for batch in np.arange(3 * BATCH).reshape(3, BATCH))


def time_evaluation(data: Path, features: Path, way: str) -> float:
    model, corpus = paper_model(data).eval(), dg.read_dialogs(data / EVALUATED_DIALOGS)
    store, evaluate = dg.open_features(features), dg.evaluate
    if way != "plain":
        return seconds(lambda: evaluate(model, corpus, store, device="cpu", precision=way).metrics)
    plain = Plain(model, corpus, store)

    @torch.no_grad()
    def rank_all() -> None:
        for start in range(0, len(corpus), BATCH):
            for scores, _ in plain.round_scores(list(range(len(corpus))[start : start + BATCH])):
                scores.argsort(dim=1, descending=True, stable=True)

    return seconds(rank_all)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--skip-plain", action="store_true", help="leave out the baseline, which takes minutes")
    args = parser.parse_args()
    auto = "auto (bf16)" if Hardware.choose("cpu").bf16 else "auto (fp32)"
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        features = Path(folder) / "features.h5"
        write_features(args.data, features)
        for job, measure in (("training step", time_step), ("evaluation", time_evaluation)):
            baseline = None
            for way in ("plain", "fp32", "auto")[args.skip_plain :]:
                taken, peak = in_fresh_process(measure, args.data, features, way)
                baseline = taken if way == "plain" else baseline
                ratio = f"{baseline / taken:.1f}x" if baseline else ""
                rows.append((job, auto if way == "auto" else way, f"{taken:.2f} s", ratio, f"{peak:.1f} GB"))
    print(markdown(("job", "path", "time", "speed-up", "peak memory"), rows))


if __name__ == "__main__":
    main()
