"""The one training loop."""

import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from dialoggraph.data.collate import moved
from dialoggraph.errors import TrainingError
from dialoggraph.hardware import Hardware
from dialoggraph.nn.kernels.buffer_pool import BufferPool
from dialoggraph.processes import Processes
from dialoggraph.training.checkpoint import CHECKPOINT, History, Progress, load_checkpoint, save_checkpoint
from dialoggraph.training.data_loader import STOP_SIGNALS, load_batches
from dialoggraph.training.forecast import Forecast
from dialoggraph.training.objective import Objective
from dialoggraph.training.recipes import Recipe, RunSettings
from dialoggraph.training.sampler import Sampler

# Reading a loss makes the host wait for the GPU, so it is done for several steps at once.
STEPS_UNREAD = {"cuda": 20}
BEST = "best"

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Trainer:
    """Runs an objective with AdamW, and keeps ``out`` such that the run can be resumed at any moment.

    ``validate`` gives the metrics after an epoch; the highest first metric marks the best model.
    ``report`` is handed the rows so far and whether they are the last, in the main process.
    """

    objective: Objective
    recipe: Recipe
    run: RunSettings
    hardware: Hardware
    processes: Processes
    out: Path
    progress: Progress = field(default_factory=Progress)
    validate: Callable[[], dict[str, float]] = dict
    report: Callable[[History, bool], None] = lambda history, last: None

    def __post_init__(self) -> None:
        objective, recipe = self.objective, self.recipe
        factor_of = {name: objective.rate_factors.get(p, 1.0) for name, p in objective.named_parameters()}
        objective.to(self.hardware.device)
        named = {name: p for name, p in objective.named_parameters() if p.requires_grad}
        self.parameters = list(named.values())
        groups = [
            {"params": [item for item in named.items() if factor_of[item[0]] == factor], "factor": factor}
            for factor in sorted({factor_of[name] for name in named})
        ]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
        self.sampler = Sampler(objective.examples, recipe.batch_size, recipe.seed, objective.cost)
        self.steps = recipe.epochs * self.sampler.steps_per_epoch
        self._last = min(self.steps, self.run.max_steps or self.steps)
        self._interrupted = threading.Event()
        self._buffers = BufferPool()
        self._unread: list[Tensor] = []
        self._forecast = Forecast(self._last, self.hardware.device)

    def resume(self) -> None:
        self.progress = load_checkpoint(self.out / CHECKPOINT, self.progress, self.objective, self.optimizer)
        log.info("Resuming at step %d of %d", self.progress.step, self.steps)

    def fit(self) -> None:
        progress, per_epoch = self.progress, self.sampler.steps_per_epoch
        self._clock = time.monotonic()
        # A start that is computed from the data, as by an SVD, may differ between machines.
        self.processes.copy_from_main(list(self.objective.state_dict().values()))
        self._checkpoint()
        if progress.loss_sums and (progress.step >= self._last or progress.step % per_epoch == 0):
            self._finish_epoch()  # the run stopped here, maybe before it had validated or written its files
        elif progress.step >= self._last:
            self._publish(progress.history)
        with _setting_on_signal(self._interrupted):
            while progress.step < self._last:
                epoch_end = (progress.step // per_epoch + 1) * per_epoch
                self._run_steps(range(progress.step, min(self._last, epoch_end)))
                self._finish_epoch()
                self._stop_if(any(self.processes.gather(self._interrupted.is_set())))

    def _run_steps(self, steps: range) -> None:
        passes, per_epoch = self.run.accumulate, self.sampler.steps_per_epoch
        own = range(self.processes.rank * passes, (self.processes.rank + 1) * passes)
        shares = list(self.sampler.shares(steps, self.processes.count * passes, own))
        device = self.hardware.device
        batches = load_batches(self.objective.make_batch, list(chain(*shares)), self.run.workers_on(device), device)
        label = f"epoch {steps.start // per_epoch + 1}/{self.recipe.epochs}"
        read_every = STEPS_UNREAD.get(device.type, 1)
        hidden = None if self.processes.is_main else True
        bar = tqdm(desc=label, total=per_epoch, initial=steps.start % per_epoch, leave=False, disable=hidden)
        with bar, closing(batches):
            for step, step_shares in zip(steps, shares, strict=True):
                self.step(islice(batches, len(step_shares)))
                bar.update()
                if step != steps[-1] and len(self._unread) < read_every:
                    continue
                loss, stop = self._read_losses()
                self._forecast.note(self.progress.step)
                bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
                if step == steps[-1]:
                    break
                if stop or time.monotonic() - self._clock >= 60 * self.run.checkpoint_minutes:
                    self._checkpoint()
                self._stop_if(stop)

    def _finish_epoch(self) -> None:
        """Validate, and write the model and the checkpoint. The epoch is kept even if validation fails."""
        progress = self.progress
        self._buffers.release()
        try:
            row = self._summary()
        except BaseException:
            self._checkpoint()
            self._save(self.out)
            raise
        shown = "  ".join(f"{name} {value:.4g}" for name, value in row.items() if name.startswith(("loss", "val")))
        log.info("epoch %d/%d  %s", row["epoch"], self.recipe.epochs, shown)
        self._publish([*progress.history, row])
        if progress.step % self.sampler.steps_per_epoch == 0:
            if _is_best(row, progress.history):
                self._save(self.out / BEST)
            progress.history.append(row)
            progress.loss_sums = {}
        self._checkpoint()

    def step(self, batches: Iterator[Any]) -> None:
        """One update from this process's shares. Nothing in it waits for the device."""
        progress, recipe = self.progress, self.recipe
        weights = self.objective.loss_weights
        epoch = progress.step // self.sampler.steps_per_epoch
        self.objective.train()
        self.optimizer.zero_grad()
        totals = torch.zeros(len(weights) + 1, device=self.hardware.device)
        for number, batch in enumerate(batches):
            if batch is None:  # a short last batch leaves some shares empty
                continue
            self.hardware.seed(recipe.seed, progress.step, self.processes.rank, number)
            with self._buffers.active():
                with self.hardware.autocast():
                    losses = self.objective(moved(batch, self.hardware.device), epoch)
                torch.stack([weight * losses[name] for name, weight in weights.items()]).sum().backward()
            totals[:-1] += torch.stack([losses[name].detach() for name in weights])
        totals[-1:].fill_(self._interrupted.is_set())
        frozen = self.objective.frozen_parameters(epoch)
        for parameter in self.parameters:
            if parameter.grad is None and parameter not in frozen:
                parameter.grad = torch.zeros_like(parameter)
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        self.processes.add_up([totals, *gradients])
        norm = torch.nn.utils.get_total_norm(gradients)
        self._unread.append(torch.cat([totals, norm.unsqueeze(0)]))

        if recipe.clip_norm is not None:
            torch.nn.utils.clip_grads_with_norm_(self.parameters, recipe.clip_norm, norm)
        for group in self.optimizer.param_groups:
            group["lr"] = group["factor"] * recipe.rate_at(progress.step, self.steps)
        # As under a GradScaler, the fused optimizer skips an update that is not finite.
        vars(self.optimizer)["found_inf"] = (~self._unread[-1].isfinite().all()).float()
        self.optimizer.step()
        progress.step += 1

    def _read_losses(self) -> tuple[float, bool]:
        """Check and add up the latest steps' losses. Returns the last, and whether any process was interrupted."""
        rows, self._unread = torch.stack(self._unread).tolist(), []
        weights, sums = self.objective.loss_weights, self.progress.loss_sums
        for step, (*values, _, norm) in enumerate(rows, self.progress.step - len(rows) + 1):
            named = dict(zip(weights, values, strict=True))
            self._check_finite(named | {"gradient": norm}, step)
            loss = sum(weights[name] * value for name, value in named.items())
            for name, value in ({"loss": loss} | (named if len(named) > 1 else {})).items():
                sums[name] = sums.get(name, 0.0) + value
        return loss, rows[-1][-2] > 0

    def _check_finite(self, values: dict[str, float], step: int) -> None:
        for name, value in values.items():
            if not math.isfinite(value):
                sizes = {
                    key: float(p.detach().abs().max().nan_to_num(math.inf))
                    for key, p in self.objective.named_parameters()
                }
                largest = max(sizes, key=sizes.__getitem__)
                raise TrainingError(
                    f"the {name.replace('_', ' ')} became {value} at step {step}: training diverged, "
                    f"with weights up to {sizes[largest]:.3g} in {largest}. Lower learning_rate "
                    f"(now {self.recipe.learning_rate:g}) or set clip_norm. "
                    f"The last checkpoint in {self.out} is unchanged"
                )

    def _summary(self) -> dict[str, int | float]:
        progress = self.progress
        epoch, steps_before = divmod(progress.step - 1, self.sampler.steps_per_epoch)
        losses = {name: total / (steps_before + 1) for name, total in progress.loss_sums.items()}
        metrics = {f"val_{name}": value for name, value in self.validate().items()}
        return {
            "epoch": epoch + 1,
            "step": progress.step,
            "seconds": round(progress.seconds + time.monotonic() - self._clock, 1),
            "learning_rate": self.recipe.rate_at(progress.step - 1, self.steps),
            **losses,
            **metrics,
        }

    def _publish(self, history: History) -> None:
        self._save(self.out)
        if self.processes.is_main:
            self.report(history, self.progress.step >= self._last)

    def _save(self, folder: Path) -> None:
        if self.processes.is_main:
            self.objective.save(folder)

    def _checkpoint(self) -> None:
        self._buffers.release()
        now = time.monotonic()
        self.progress.seconds += now - self._clock
        self._clock = now
        if self.processes.is_main:
            save_checkpoint(self.out / CHECKPOINT, self.progress, self.objective, self.optimizer)

    def _stop_if(self, interrupted: bool) -> None:
        if interrupted:
            self._save(self.out)
            log.warning("Saved at step %d", self.progress.step)
            raise KeyboardInterrupt


def _is_best(row: dict[str, int | float], earlier: History) -> bool:
    metric = next((name for name in row if name.startswith("val_")), None)
    return metric is not None and all(row[metric] > other[metric] for other in earlier if metric in other)


@contextmanager
def _setting_on_signal(flag: threading.Event) -> Iterator[None]:
    """Ctrl-C and SIGTERM set ``flag``, so that the step in hand is finished. A second Ctrl-C stops at once."""

    def handle(number: int, frame: object) -> None:
        if flag.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        flag.set()

    in_main_thread = threading.current_thread() is threading.main_thread()
    before = {n: signal.signal(n, handle) for n in STOP_SIGNALS if in_main_thread}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
