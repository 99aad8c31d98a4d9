"""What earlier releases stored must open whole. These files are never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dialoggraph as dg

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "expected.json").read_text())
DIALOG = dg.Dialog("A dog isn't on 2 buses", [("Is the dog big?", "yes, it's big"), ("any cats", "no")])
IMAGE = np.sin(np.arange(18)).reshape(3, 6)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_model_gives_the_same_probabilities(name):
    result = dg.load(STORED / name, device="cpu").answer(DIALOG, "is it red", ["yes", "no dog", "two"], IMAGE)
    np.testing.assert_allclose(result.probabilities, EXPECTED[name], atol=1e-5)


def test_a_stored_checkpoint_resumes(tmp_path, caplog):
    caplog.set_level("INFO", "dialoggraph")
    out = shutil.copytree(STORED / "v1/plus", tmp_path / "run")
    settings = json.loads((STORED / "v1/settings.json").read_text())
    features = dict.fromkeys(range(100, 104), IMAGE)
    dg.train(STORED / "v1/dialogs.json", out, features=features, resume=True, **settings)
    assert "Resuming at step 3 of 4" in caplog.text
    assert pd.read_csv(out / "metrics.csv").step.tolist() == [2, 4]
