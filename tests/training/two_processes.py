"""Run by torchrun in test_processes.py: one step, then an evaluation that records what this process scored."""

import atexit
import json
import os
import sys
from pathlib import Path

import torch

import dialoggraph as dg

scenes, out, settings = Path(sys.argv[1]), Path(sys.argv[2]), json.loads(sys.argv[3])
# Registered first, so it runs last.
atexit.register(lambda: (out / f"{os.environ['RANK']}.connected").write_text(str(torch.distributed.is_initialized())))
if os.environ["RANK"] == "1":
    # As on a machine that computes another start. Only the first process's may count.
    torch.nn.init.ones_ = torch.nn.init.zeros_
val = scenes / "val.json", scenes / "val.h5"
for name, more in {"step": {"max_steps": 1}, "epoch": {"epochs": 1, "batch_size": 18}}.items():
    model = dg.train(
        scenes / "train.json",
        out / name,
        features=scenes / "train.h5",
        val_dialogs=val[0],
        val_features=val[1],
        **settings | more,
    )

seen = []


def by_length(dialog, question, candidates):
    seen.append((dialog.image_id, len(dialog.history)))
    return [len(candidate) for candidate in candidates]


report = {"metrics": dg.evaluate(by_length, val[0], device="cpu").metrics, "seen": seen}
(out / f"{os.environ['RANK']}.json").write_text(json.dumps(report))
