import numpy as np
import pytest

import dialoggraph as dg
from tests.samples import random_records, untrained, write_json


def test_removing_an_edge_is_removing_its_round_for_a_model_blind_to_position(tmp_path):
    model, corpus = untrained(images=False), dg.read_dialogs(write_json(tmp_path / "d.json", random_records([6] * 3)))
    for parameter in model.parameters():
        parameter.data *= 4  # an untrained model hardly notices its history
    falls, checked = dg.evaluate(model, corpus, faithfulness=True, precision="fp32").terms["fall_heaviest"], 0
    assert np.isnan(falls).tolist() == [True, *[False] * 5] * 3
    for round_ in np.flatnonzero(~np.isnan(falls)):
        dialog, whole = corpus.before(round_), model.predict_round(corpus, round_)
        if node := whole.structure.matrix()[-1].argmax():
            shorter = dg.Dialog(dialog.caption, [*dialog.history[: node - 1], *dialog.history[node:]])
            without = model.answer(shorter, whole.structure.nodes[-1].text, whole.candidates)
            best = whole.probabilities.argmax()
            assert falls[round_] == pytest.approx(whole.probabilities[best] - without.probabilities[best], abs=1e-5)
            checked += abs(falls[round_]) > 1e-3
    assert checked > 3
