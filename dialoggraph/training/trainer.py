"""The one training loop."""

import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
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
from dialoggraph.training.checkpoint import CHECKPOINT, Progress, load_checkpoint, save_checkpoint
from dialoggraph.training.data_loader import load_batches
from dialoggraph.training.objective import Objective
from dialoggraph.training.recipes import RunSettings
from dialoggraph.training.sampler import Sampler

# Reading a loss makes the host wait for the GPU, so it is done for several steps at once.
STEPS_UNREAD = {"cuda": 20}

log = logging.getLogger(__name__)
History = list[dict[str, int | float]]


@dataclass(eq=False)
class Trainer:
    """Runs an objective with AdamW, and keeps ``out`` such that the run can be resumed at any moment.

    ``validate`` gives the metrics after an epoch. ``report`` is handed the rows so far, in the main process.
    """

    objective: Objective
    progress: Progress
    run: RunSettings
    hardware: Hardware
    processes: Processes
    out: Path
    validate: Callable[[], dict[str, float]] = dict
    report: Callable[[History], None] = lambda history: None

    def __post_init__(self) -> None:
        settings = self.progress.training
        self.objective.to(self.hardware.device)
        named = {name: p for name, p in self.objective.named_parameters() if p.requires_grad}
        self.parameters = list(named.values())
        groups = [
            {"params": [item for item in named.items() if settings.rate_share(item[0]) == share], "share": share}
            for share in sorted(set(map(settings.rate_share, named)))
        ]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
        self.schedule = Sampler(self.objective.dialogs, settings.batch_size, settings.seed)
        self.steps = settings.epochs * self.schedule.steps_per_epoch
        self._interrupted = threading.Event()
        self._buffers = BufferPool()
        self._unread: list[Tensor] = []

    def resume(self) -> None:
        self.progress = load_checkpoint(self.out / CHECKPOINT, self.progress, self.objective, self.optimizer)
        log.info("Resuming at step %d of %d", self.progress.step, self.steps)

    def fit(self) -> None:
        per_epoch, last = self.schedule.steps_per_epoch, min(self.steps, self.run.max_steps or self.steps)
        self._clock = time.monotonic()
        self._checkpoint()
        if self.progress.step >= last:  # the run may have died between its checkpoint and its other files
            self._publish(self.progress.history + ([self._summary()] if self.progress.loss_sums else []))
        with _setting_on_signal(self._interrupted):
            while self.progress.step < last:
                step = self.progress.step
                self._run_steps(range(step, min(last, step - step % per_epoch + per_epoch)))
                self._checkpoint()
                self._stop_if(any(self.processes.gather(self._interrupted.is_set())))

    def _run_steps(self, steps: range) -> None:
        passes, per_epoch = self.run.accumulate, self.schedule.steps_per_epoch
        own = range(self.processes.rank * passes, (self.processes.rank + 1) * passes)
        shares = self.schedule.shares(steps, self.processes.count * passes, own)
        batches = load_batches(
            self.objective.make_batch, shares, self.run.workers_on(self.hardware.device), self.hardware.device
        )
        label = f"epoch {steps.start // per_epoch + 1}/{self.progress.training.epochs}"
        read_every = STEPS_UNREAD.get(self.hardware.device.type, 1)
        hidden = None if self.processes.is_main else True
        with tqdm(desc=label, total=per_epoch, initial=steps.start % per_epoch, leave=False, disable=hidden) as bar:
            for step in steps:
                self.step(islice(batches, passes))
                bar.update()
                if step != steps[-1] and len(self._unread) < read_every:
                    continue
                loss, stop = self._read_losses()
                bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
                if step == steps[-1]:
                    break
                if stop or time.monotonic() - self._clock >= 60 * self.run.checkpoint_minutes:
                    self._checkpoint()
                self._stop_if(stop)
        self._buffers.release()
        row = self._summary()
        log.info("%s  %s", label, "  ".join(f"{k} {v:.4g}" for k, v in row.items() if k.startswith(("loss", "val"))))
        self._publish([*self.progress.history, row])
        if self.progress.step % per_epoch == 0:
            self.progress.history.append(row)
            self.progress.loss_sums = {}

    def step(self, batches: Iterator[Any]) -> None:
        """One update from this process's shares. Nothing in it waits for the device."""
        progress, settings, weights = self.progress, self.progress.training, self.objective.loss_weights
        epoch = progress.step // self.schedule.steps_per_epoch
        self.objective.train()
        self.optimizer.zero_grad()
        totals = torch.zeros(len(weights) + 1, device=self.hardware.device)
        for number, batch in enumerate(batches):
            if batch is None:  # a short last batch leaves some shares empty
                continue
            self.hardware.seed(settings.seed, progress.step, self.processes.rank, number)
            with self._buffers.active():
                with self.hardware.autocast():
                    losses = self.objective(moved(batch, self.hardware.device), epoch)
                torch.stack([weight * losses[name] for name, weight in weights.items()]).sum().backward()
            totals[:-1] += torch.stack([losses[name].detach() for name in weights])
        totals[-1:].fill_(self._interrupted.is_set())
        resting = self.objective.resting(epoch)
        for parameter in self.parameters:
            if parameter.grad is None and parameter not in resting:
                parameter.grad = torch.zeros_like(parameter)
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        self.processes.add_up([totals, *gradients])
        norm = torch.nn.utils.get_total_norm(gradients)
        self._unread.append(torch.cat([totals, norm.unsqueeze(0)]))

        if settings.clip_norm is not None:
            torch.nn.utils.clip_grads_with_norm_(self.parameters, settings.clip_norm, norm)
        for group in self.optimizer.param_groups:
            group["lr"] = group["share"] * settings.rate_at(progress.step, self.steps)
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
                    f"(now {self.progress.training.learning_rate:g}) or set clip_norm. "
                    f"The last checkpoint in {self.out} is unchanged"
                )

    def _summary(self) -> dict[str, int | float]:
        progress = self.progress
        epoch, steps_before = divmod(progress.step - 1, self.schedule.steps_per_epoch)
        losses = {name: total / (steps_before + 1) for name, total in progress.loss_sums.items()}
        metrics = {f"val_{name}": value for name, value in self.validate().items()}
        return {
            "epoch": epoch + 1,
            "step": progress.step,
            "seconds": round(progress.seconds + time.monotonic() - self._clock, 1),
            "learning_rate": progress.training.rate_at(progress.step - 1, self.steps),
            **losses,
            **metrics,
        }

    def _publish(self, history: History) -> None:
        if self.processes.is_main:
            self.objective.save(self.out)
            self.report(history)

    def _checkpoint(self) -> None:
        self._buffers.release()
        now = time.monotonic()
        self.progress.seconds += now - self._clock
        self._clock = now
        if self.processes.is_main:
            save_checkpoint(self.out / CHECKPOINT, self.progress, self.objective, self.optimizer)

    def _stop_if(self, interrupted: bool) -> None:
        if interrupted:
            if self.processes.is_main:
                self.objective.save(self.out)
            log.warning("Saved at step %d; go on with --resume", self.progress.step)
            raise KeyboardInterrupt


@contextmanager
def _setting_on_signal(flag: threading.Event) -> Iterator[None]:
    """Ctrl-C and SIGTERM set ``flag``, so that the step in hand is finished. A second Ctrl-C stops at once."""

    def handle(number: int, frame: object) -> None:
        if flag.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        flag.set()

    in_main_thread = threading.current_thread() is threading.main_thread()
    before = {n: signal.signal(n, handle) for n in (signal.SIGINT, signal.SIGTERM) if in_main_thread}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
