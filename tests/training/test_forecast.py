import logging

import pytest
import torch

from dialoggraph.training import forecast


@pytest.mark.parametrize(
    ("steps", "said"), [(20, []), (304, ["about 10 min."]), (9004, ["about 5.0 hours. Ctrl-C saves the run"])]
)
def test_the_wait_is_announced_once_without_the_first_step(steps, said, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    watcher = forecast.Forecast(steps, torch.device("cpu"))
    for step in range(1, 10):
        monkeypatch.setattr(forecast.time, "monotonic", lambda step=step: 100 + 2 * step)
        watcher.note(step)
    assert len(caplog.messages) == len(said)
    assert all(part in message for part, message in zip(said, caplog.messages, strict=True))
