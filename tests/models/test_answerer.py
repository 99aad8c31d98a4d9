import copy

import numpy as np
import pytest
import torch

import dialoggraph as dg
from dialoggraph.data.text.tokenized import TokenizedCorpus
from dialoggraph.data.turns import Turns
from dialoggraph.game.bot_states import AnswererState
from dialoggraph.training.sampler import Share
from tests.samples import objective_of, random_dialogs, random_features, random_records, untrained, write_json

RECORDS = random_records([1, 5, 3])
FEATURES = random_features(RECORDS)


@pytest.mark.parametrize("kind", [{}, {"task": "question"}, {"images": False}])
def test_the_training_loss_is_the_truths_score_and_reaches_every_parameter(kind, tmp_path):
    model, records = untrained("abot", **kind), copy.deepcopy(RECORDS)
    for record in records:
        record["dialog"][0] |= {"question_options": [record["dialog"][0]["question"]]}
    corpus = dg.read_dialogs(write_json(tmp_path / "d.json", records))
    objective = objective_of(model, corpus, FEATURES).eval()
    loss = objective(objective.make_batch(Share(np.arange(3), np.arange(3), 0, 0)), 0)["word_loss"]
    scores = model.score_rounds(corpus, np.arange(9), FEATURES).scores
    truths = [scores[row][target] for row, target in enumerate(corpus.candidates(model.task).target)]
    words = sum(len(entry[model.task].split()) + 1 for record in records for entry in record["dialog"])
    assert loss.item() == pytest.approx(-sum(truths) / words, rel=1e-5)
    loss.backward()
    assert all(parameter.grad.any() for parameter in model.parameters())


def test_free_answers_are_ranked_as_they_would_be_as_candidates():
    model, image, dialog = untrained("abot"), FEATURES.read(["101"]).regions[0], random_dialogs([2])[0]
    model.decoder.words.bias.data[1] = -30
    free = model.answer(dialog, "is it red", image=image)
    assert len(set(free.candidates)) == 5
    ranked = model.answer(dialog, "is it red", free.candidates, image)
    np.testing.assert_allclose(free.probabilities, ranked.probabilities, atol=1e-5)
    chat = model.converse(dialog.caption, image=image)
    assert chat.ask("is it red").best == chat.dialog.history[0][1]


def test_a_seat_gives_the_contexts_of_the_whole_dialog_for_every_image():
    model, images = untrained("abot"), torch.randn(3, 6)
    turns = Turns.of(TokenizedCorpus(dg.read_dialogs(random_dialogs([3, 3])), model.tokenizer), np.arange(2))
    expected = torch.stack([model(turns, image.expand(2, -1)) for image in images], dim=2)
    seat, chosen = AnswererState(model, turns.caption, model.image_gates(images)[None]), torch.tensor([[2, 0], [1, 2]])
    for t in range(3):
        supposed = seat.answer_contexts(turns.question[:, [0, t]], chosen).view(2, 2, 2, -1)[:, 1]
        torch.testing.assert_close(supposed, expected[torch.arange(2)[:, None], t, chosen])
        torch.testing.assert_close(seat.add_question(turns.question[:, t]).view(2, 3, -1), expected[:, t])
        seat.add_round(turns.question[:, t], turns.answer[:, t])


def test_it_joins_an_ensemble_with_a_graph(tmp_path):
    corpus = dg.read_dialogs(write_json(tmp_path / "d.json", RECORDS))
    result = dg.evaluate([untrained("abot"), untrained("paper")], corpus, FEATURES, faithfulness=True)
    assert result["rounds"] == 9
    assert np.isfinite(result["fall_heaviest"])
