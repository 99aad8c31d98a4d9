"""How long a run will take, said once and as early as it can be known."""

import logging
import time

import torch

# The pace is taken over this many seconds. The first step is left out, since it also warms up.
SECONDS_WATCHED = 5
LONG_MINUTES = 30

log = logging.getLogger(__name__)


class Forecast:
    """Watches the first steps of a run.

    Args:
        last_step: The step at which the run ends.
        device: Where it runs.
    """

    def __init__(self, last_step: int, device: torch.device) -> None:
        self._last_step = last_step
        self._device = device
        self._start: tuple[int, float] | None = None
        self._has_spoken = False

    def note(self, step: int) -> None:
        """Take note that a step is finished."""
        now = time.monotonic()
        first, since = self._start = self._start or (step, now)
        if self._has_spoken or now - since < SECONDS_WATCHED:
            return
        self._has_spoken = True
        minutes = (now - since) / (step - first) * (self._last_step - step) / 60
        if minutes < 1:
            return
        wait = f"{minutes:.0f} min" if minutes < 120 else f"{minutes / 60:.1f} hours"
        is_long = minutes >= LONG_MINUTES and self._device.type == "cpu"
        advice = " Ctrl-C saves the run. With `small=True`, a preset has a size that suits a CPU." * is_long
        log.log(logging.WARNING if is_long else logging.INFO, "At this pace, training takes about %s.%s", wait, advice)
