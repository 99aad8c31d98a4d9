"""Any objective on the trainer, into a run's folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import pandas as pd
import torch

from dialoggraph.atomic import StrPath
from dialoggraph.errors import InputError
from dialoggraph.hardware import Hardware, Precision
from dialoggraph.nn.kernels.matmul import limit_kernel_caches
from dialoggraph.processes import Processes
from dialoggraph.training.checkpoint import Progress
from dialoggraph.training.objective import Objective
from dialoggraph.training.recipes import Recipe, RunSettings
from dialoggraph.training.trainer import Trainer
from dialoggraph.workflows.training.run_folder import RunFolder


def fit(
    objective: Objective,
    out: StrPath,
    recipe: Recipe | None = None,
    *,
    validate: Callable[[], dict[str, float]] = dict,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    precision: Precision = "auto",
    **run: Any,
) -> pd.DataFrame:
    """Train a task of your own with checkpoints, exact resuming and ``torchrun``, as `train` does for a model.

    Args:
        objective: The modules, the examples and the losses. Its weights are trained in place.
        out: The run's folder.
        recipe: The schedule; by default that of `Recipe`.
        validate: Gives the metrics after each epoch. The epoch with the highest first metric is kept in ``out/best``.
        resume: Whether to go on from the checkpoint in ``out``, if there is one.
        overwrite: Whether to replace a run in ``out``.
        device: "auto" for a GPU if there is one, "cpu", "cuda" or "cuda:N".
        precision: "auto" for bf16 where the hardware has it, "fp32" or "bf16".
        run: ``max_steps``, ``accumulate``, ``workers``, ``checkpoint_minutes`` or ``tensorboard``.

    Returns:
        A row of losses and metrics for each finished epoch.
    """
    hardware = Hardware.choose(device, precision)
    processes = Processes.join(hardware.device)
    try:
        settings = msgspec.convert(run, RunSettings)
    except msgspec.ValidationError as error:
        raise InputError(f"fit: {error}") from None
    recipe = recipe or Recipe()
    folder = RunFolder(out, processes, settings.tensorboard)
    with folder.claimed(resume=resume, overwrite=overwrite), training_mode(recipe.seed):
        progress = Progress(training=msgspec.to_builtins(recipe), data=objective.fingerprint, inputs=objective.digests)
        trainer = Trainer(objective, recipe, settings, hardware, processes, folder.path, progress, validate)
        run_trainer(trainer, folder)
    objective.eval()
    return pd.DataFrame(trainer.progress.history)


def run_trainer(trainer: Trainer, folder: RunFolder) -> None:
    trainer.report = folder.report
    if folder.saved is not None:
        trainer.resume()
    folder.prepare()
    trainer.fit()


@contextmanager
def training_mode(seed: int) -> Iterator[None]:
    """Gradients on and seeded draws, whatever the caller has set. The caller's random state is kept."""
    limit_kernel_caches()
    with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
