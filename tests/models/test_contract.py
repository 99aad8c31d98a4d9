"""What must hold for every model."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import dialoggraph as dg
from dialoggraph.hardware import Hardware
from tests.samples import random_features, random_records, untrained, whole_batch, write_json

KINDS = {name: {"preset": name} for name in dg.Model.presets} | {
    "joined": {"reasoner": "joined"},
    "fine-tuned": {"preset": "pretrained", "fine_tune": True},
    "words": {"fusion": "word-coattention"},
    "constant": {"graph": "constant"},
    "no-iteration": {"em_steps": 0},
    "text-only": {"images": False},
    "question": {"task": "question"},
    "plus-constant": {"preset": "plus", "graph": "constant"},
    "plus-text-only": {"preset": "plus", "images": False},
    "plus-question": {"preset": "plus", "task": "question"},
}
RECORDS = random_records([1, 5, 3])
FEATURES = random_features(RECORDS)


GENERATIVE = {"abot": {"preset": "abot"}, "abot-question": {"preset": "abot", "task": "question"}}
RIVALS = {name: {"preset": name} for name in ("san", "hiecoatt", "amem", "hciae", "sf", "sca")}
RIVALS |= {"sf-question": {"preset": "sf", "task": "question"}, "sca-text-only": {"preset": "sca", "images": False}}
with_forward = pytest.mark.parametrize("model", KINDS | RIVALS, indirect=True)
only_networks = pytest.mark.parametrize("model", KINDS, indirect=True)


@pytest.fixture(params=KINDS | GENERATIVE | RIVALS)
def model(request):
    kind = (KINDS | GENERATIVE | RIVALS)[request.param]
    if kind.get("preset") == "pretrained":
        kind = kind | {"pretrained": request.getfixturevalue("tiny_bert")}
    return untrained(**kind)


@pytest.fixture
def read(tmp_path):
    return lambda records=RECORDS: dg.read_dialogs(write_json(tmp_path / "dialogs.json", records))


def scores_of(model, corpus, hardware=None):
    return model.score_rounds(corpus, corpus.ranked_rounds(model.task), FEATURES, hardware).scores.padded(np.nan)


def test_the_exported_checks_pass(model):
    dg.check_model(model)


def test_a_batch_equals_single_rounds(model, read):
    corpus = read()
    batched = scores_of(model, corpus)
    for edges in ("query", "all"):
        rounds = corpus.ranked_rounds(model.task)[:, None]
        single = [model.score_rounds(corpus, one, FEATURES, edges=edges).scores[0] for one in rounds]
        np.testing.assert_allclose(single, batched, atol=1e-5)


@with_forward
def test_the_training_path_gives_the_evaluators_scores(model, read):
    scores = model.outputs(whole_batch(model, read(), FEATURES)).scores.detach()
    np.testing.assert_allclose(scores, scores_of(model, read()), atol=1e-5)


def test_nothing_leaks_from_the_truth_or_from_later_rounds(model, read):
    changed = copy.deepcopy(RECORDS)
    rounds = changed[1]["dialog"]
    rounds[3:] = random_records([5], seed=9)[0]["dialog"][3:]
    rounds[2]["gt_index"] = (rounds[2]["gt_index"] + 1) % 5
    rounds[2]["answer"] = rounds[2]["options"][rounds[2]["gt_index"]]
    if model.task == "question":
        rounds[2]["question_gt_index"] = (rounds[2]["question_gt_index"] + 1) % 5
        rounds[2]["question"] = rounds[2]["question_options"][rounds[2]["question_gt_index"]]

    row = read().ranked_rounds(model.task).tolist().index(3)
    ways = scores_of, lambda model, corpus: model.outputs(whole_batch(model, corpus, FEATURES)).scores.detach()
    for score in ways[: 1 if model.generates else 2]:
        before, after = score(model, read()), score(model, read(changed))
        np.testing.assert_allclose(after[: row + 1], before[: row + 1], atol=1e-6)
        assert not np.allclose(after[row + 1], before[row + 1])


def test_history_matters_unless_the_model_has_no_place_for_it(model, read):
    changed = copy.deepcopy(RECORDS)
    changed[2]["dialog"][1] = random_records([2], seed=9)[0]["dialog"][1]
    same = np.allclose(scores_of(model, read())[-1], scores_of(model, read(changed))[-1], atol=1e-7, rtol=0)
    assert same == (getattr(model.settings, "em_steps", 1) == 0 or model.name in ("san", "hiecoatt"))


@only_networks
def test_every_parameter_gets_a_gradient(model, read):
    batch = whole_batch(model.train(), read(), FEATURES)
    F.cross_entropy(model(batch).scores, batch.graphs.y).backward()
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    idle = {name for name, p in trained.items() if p.grad is None or not p.grad.any()}
    assert any("sentence_encoder" in name for name in trained) == model.settings.fine_tune
    skipped_layer = {name for name, _ in model.named_parameters() if name.startswith("reasoner.")}
    assert idle == (skipped_layer if model.settings.em_steps == 0 else set())


def test_save_and_load_agree(model, read, tmp_path):
    model.save(tmp_path / "model")
    loaded = dg.load(tmp_path / "model", device="cpu")
    assert (loaded.settings, loaded.image_input) == (model.settings, model.image_input)
    np.testing.assert_array_equal(scores_of(loaded, read()), scores_of(model, read()))


def test_bf16_is_close_to_fp32(model, read):
    corpus, hardware = read(), Hardware.choose("cpu", "bf16")
    exact = scores_of(model, corpus)
    np.testing.assert_allclose(scores_of(model, corpus, hardware), exact, atol=0.03 * max(np.abs(exact).max(), 0.1))


@with_forward
def test_gradients_are_finite_in_bf16(model, read):
    corpus = read()
    with Hardware.choose("cpu", "bf16").autocast():
        model.train().outputs(whole_batch(model, corpus, FEATURES)).scores.sum().backward()
    assert model.text_encoder.embedding.weight.grad.isfinite().all()


def test_the_python_interface_gives_the_evaluators_scores(model, read):
    corpus, last = read(), RECORDS[2]["dialog"][2]
    dialog, image = corpus.before(8), FEATURES.read(["102"]).regions[0]
    if model.task == "answer":
        result = model.answer(dialog, last["question"], last["options"], image)
    else:
        result = model.next_question(dialog, last["question_options"], image)
    np.testing.assert_allclose(result.probabilities, torch.tensor(scores_of(model, corpus)[-1]).softmax(0), atol=1e-5)
    assert result.best == result.ranking.candidate[0]
    assert result.ranking.probability.is_monotonic_decreasing
    assert (result.structure is not None) == getattr(model.settings, "has_structure", False)


def test_an_image_without_regions_gives_finite_scores(model, read):
    blank = dg.open_features(
        {record["image_id"]: np.full((2, FEATURES.width), record is RECORDS[0], float) for record in RECORDS}
    )
    corpus = read()
    assert np.isfinite(model.score_rounds(corpus, corpus.ranked_rounds(model.task), blank).scores.values).all()


@only_networks
def test_a_conversation_scores_as_from_scratch_and_encodes_each_text_once(model):
    image, candidates, encoded = FEATURES.read(["101"]).regions[0], ["yes", "no it is a cat", "two"], []
    chat = model.converse("a dog on a bus", candidates, image)
    for question in ("is it big", "is there a man", "is the bus red"):
        with model.text_encoder.register_forward_pre_hook(lambda _, table: encoded.append(len(table[0].tokens))):
            live = chat.answer(question) if model.task == "answer" else chat.next_question()
        if model.task == "answer":
            scratch = model.answer(chat.dialog, question, candidates, image)
        else:
            scratch = model.next_question(chat.dialog, candidates, image)
        np.testing.assert_allclose(live.probabilities, scratch.probabilities, atol=1e-6)
        chat.add(question, "big")
    questions = 3 * (model.task == "answer")
    assert sum(encoded) == len(candidates) + 1 + questions + 2


def test_attention_covers_the_real_regions_where_a_model_attends(model, read):
    corpus, settings = read(), model.settings
    rounds = corpus.ranked_rounds(model.task)
    attention = model.score_rounds(corpus, rounds, FEATURES).attention
    attends = (
        isinstance(model, dg.Model) and "image" in model.reads and "attention" in settings.fusion + settings.readout
    )
    regions = FEATURES.read([corpus.image_keys[dialog] for dialog in corpus.dialog_of[rounds]]).mask.sum(1)
    assert attention.lengths.tolist() == (regions * attends).tolist()
    assert attention.values.sum() == pytest.approx(len(rounds) * attends)
