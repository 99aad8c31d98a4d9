"""The fast path against the plain one, at the paper's size, with batch building included.

    python -m benchmarks.speed DATA [--device cuda]

DATA holds subset/train.json.gz (for the vocabulary), official/val.json.gz (32 dialogs make a training step)
and subset/val.json.gz (evaluated whole). Features are 36 x 2048 random numbers in an HDF5 file.
On a GPU it also trains on the train file, as users would, and scales an epoch's time to VisDial's 123,287 dialogs.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import torch

import dialoggraph as dg
from benchmarks.generated import DIALOGS
from benchmarks.measuring import in_fresh_process, markdown, seconds
from benchmarks.plain import Plain
from dialoggraph.data import Tokenizer
from dialoggraph.hardware import Hardware
from dialoggraph.models.settings import ImageInput
from dialoggraph.processes import Processes
from dialoggraph.training.objective import TrainingData
from dialoggraph.training.sampler import Share
from dialoggraph.training.trainer import Trainer
from dialoggraph.workflows.training.configuration import resolve

REGIONS, WIDTH, BATCH = 36, 2048, 32
TRAIN_DIALOGS, STEP_DIALOGS, EVALUATED_DIALOGS = "subset/train.json.gz", "official/val.json.gz", "subset/val.json.gz"


def write_features(data: Path, path: Path, *files: str) -> None:
    keys = sorted({key for name in files for key in dg.read_dialogs(data / name).image_keys})
    with h5py.File(path, "w") as file:
        file["image_id"] = np.array(keys, int)
        file["features"] = np.random.default_rng(0).random((len(keys), REGIONS, WIDTH), np.float32)


def paper_model(data: Path, device: str) -> dg.Model:
    torch.manual_seed(0)
    tokenizer = Tokenizer.fit(dg.read_dialogs(data / TRAIN_DIALOGS))
    return dg.Model(resolve("paper").settings, tokenizer, ImageInput(WIDTH)).to(device)


def time_step(data: Path, features: Path, way: str, device: str) -> float:
    """The mean over the file's three batches, after a step on another choice of its dialogs to warm up."""
    model, corpus, store = paper_model(data, device), dg.read_dialogs(data / STEP_DIALOGS), dg.open_features(features)
    if way == "plain":
        plain, optimizer = Plain(model.train(), corpus, store), torch.optim.Adam(model.parameters())

        def step(dialogs: np.ndarray) -> None:
            optimizer.zero_grad()
            plain.loss(dialogs.tolist()).backward()
            optimizer.step()
    else:
        plan, hardware = resolve("paper"), Hardware.choose(device, way)
        objective = model.objective(TrainingData(corpus, dg.ImageSource(store), hardware=hardware), plan.recipe)
        trainer = Trainer(objective, plan.recipe, plan.run, hardware, Processes(), features.parent)

        def step(dialogs: np.ndarray) -> None:
            trainer.step(iter([objective.make_batch(Share(dialogs, dialogs, 0, trainer.progress.step))]))

    def finished_step(dialogs: np.ndarray) -> None:
        step(dialogs)
        torch.get_device_module(model.device).synchronize(model.device)

    finished_step(np.arange(0, 3 * BATCH, 3))
    return statistics.mean(seconds(finished_step, batch) for batch in np.arange(3 * BATCH).reshape(3, BATCH))


def time_evaluation(data: Path, features: Path, way: str, device: str) -> float:
    model, corpus = paper_model(data, device).eval(), dg.read_dialogs(data / EVALUATED_DIALOGS)
    store, evaluate = dg.open_features(features), dg.evaluate
    if way != "plain":
        return seconds(lambda: evaluate(model, corpus, store, device=device, precision=way).metrics)
    plain = Plain(model, corpus, store)

    @torch.no_grad()
    def rank_all() -> None:
        for start in range(0, len(corpus), BATCH):
            for scores, _ in plain.round_scores(list(range(len(corpus))[start : start + BATCH])):
                scores.argsort(dim=1, descending=True, stable=True).cpu()

    return seconds(rank_all)


def time_epoch(data: Path, features: Path, device: str) -> float:
    """The second epoch, with its loader's start and its checkpoint."""
    corpus, out = dg.read_dialogs(data / TRAIN_DIALOGS), features.parent / "run"
    dg.train(corpus, out, features=features, preset="paper", epochs=2, device=device)
    return pd.read_csv(out / "metrics.csv").seconds.diff().iloc[-1] * DIALOGS / len(corpus)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--skip-plain", action="store_true", help="leave out the baseline, which takes minutes")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    auto = f"auto ({Hardware.choose(args.device).precision})"
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        features = Path(folder) / "features.h5"
        write_features(args.data, features, STEP_DIALOGS, EVALUATED_DIALOGS)
        for job, measure in (("training step", time_step), ("evaluation", time_evaluation)):
            baseline = None
            for way in ("plain", "fp32", "auto")[args.skip_plain :]:
                taken, peak = in_fresh_process(measure, args.data, features, way, args.device)
                baseline = taken if way == "plain" else baseline
                ratio = f"{baseline / taken:.1f}x" if baseline else ""
                rows.append((job, auto if way == "auto" else way, f"{taken:.2f} s", ratio, f"{peak:.1f} GB"))
        if args.device != "cpu":
            write_features(args.data, features, TRAIN_DIALOGS)
            taken, peak = in_fresh_process(time_epoch, args.data, features, args.device)
            rows.append(("epoch of VisDial's size", auto, f"{taken:.0f} s", "", f"{peak:.1f} GB"))
    print(markdown(("job", "path", "time", "speed-up", "peak memory"), rows))


if __name__ == "__main__":
    main()
