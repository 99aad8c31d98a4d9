import json

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.special import softmax

import dialoggraph as dg
from dialoggraph.data.images.features import FeatureArrays
from dialoggraph.models.settings import ImageInput
from tests.samples import WIDTH, random_features, random_records, untrained, write_json

DIALOG = dg.Dialog("a dog on a bus", [("is the dog big", "yes"), ("is there a cat", "no")])
ASK = DIALOG, "is it red", ["yes", "no", "Yes!", "two"]
IMAGE = np.arange(2.0 * WIDTH).reshape(2, WIDTH)


def test_the_structure_holds_the_layers_weights_by_target_and_source(tmp_path):
    model, records = untrained("plus"), random_records([3])
    corpus, features = dg.read_dialogs(write_json(tmp_path / "d.json", records)), random_features(records)
    batch = model.collator(corpus, features)([model.dataset(corpus, edges="all")[2]])
    source, target = batch.graphs.edge_index
    structure = model.predict_round(corpus, 2, features).structure
    np.testing.assert_allclose(structure.weights[:, target, source], model(batch).alpha.detach(), atol=1e-6)
    whole = dg.explain(model, corpus, features, whole_dialog=True)
    np.testing.assert_allclose(whole.weights[:, 3], structure.weights[:, 3], atol=1e-6)
    assert not np.triu(whole.matrix()).any()


def test_the_structure_as_a_graph():
    graph = untrained().answer(*ASK, IMAGE).structure.to_networkx()
    assert [label for _, label in graph.nodes(data="label")] == ["C", "QA1", "QA2", "Q3"]
    assert [observed for _, observed in graph.nodes(data="observed")] == [True, True, True, False]
    assert [degree for _, degree in graph.in_degree(weight="weight")] == pytest.approx([1] * 4)
    assert [(j, i) for j, i, affects in graph.edges(data="affects_answer") if affects] == [(0, 3), (1, 3), (2, 3)]


def test_twins_tie_exactly_and_keep_their_order():
    result = untrained("plus").answer(*ASK, torch.tensor(IMAGE))
    assert result.probabilities[0] == result.probabilities[2]
    order = result.ranking.candidate.tolist()
    assert order.index("Yes!") == order.index("yes") + 1


def test_a_first_question_and_texts_without_words():
    result = untrained("plus", images=False).answer(dg.Dialog(""), "?", ["", "no"])
    assert result.probabilities.sum() == pytest.approx(1)
    assert result.structure.matrix().tolist() == [[0, 1], [1, 0]]


def test_a_photo_goes_through_the_models_extractor(monkeypatch):
    model, photo = untrained(), Image.new("RGB", (4, 4))
    with pytest.raises(dg.InputError, match="does not know what made its features"):
        model.answer(*ASK, photo)
    model.image_input = ImageInput(WIDTH, "vgg19:pool5")
    monkeypatch.setattr("dialoggraph.vision.source.photo_features", lambda *_: dg.open_features({0: IMAGE}))
    np.testing.assert_array_equal(model.answer(*ASK, photo).probabilities, model.answer(*ASK, IMAGE).probabilities)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.answer(*ASK), "needs image features"),
        (lambda model: model.answer(*ASK, np.ones(3)), "3 wide, but the model was trained on a width of 6"),
        (lambda model: model.answer(*ASK, IMAGE * np.nan), "NaN"),
        (lambda model: model.answer(DIALOG, "why", "yes", IMAGE), "candidates must be a list"),
        (lambda model: model.answer(DIALOG, "why", [], IMAGE), "candidates must be a list"),
        (lambda model: model.next_question(DIALOG, ["why"], IMAGE), "this model ranks answers"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(dg.InputError, match=cause):
        call(untrained())


def test_features_of_another_extractor_are_refused():
    model = untrained()
    model.image_input = ImageInput(WIDTH, "vgg19:pool5")
    with pytest.raises(dg.InputError, match="come from vgg16:pool5, but the model's extractor is vgg19:pool5"):
        dg.evaluate(model, [DIALOG], FeatureArrays({0: IMAGE}, "vgg16:pool5"))


def test_an_ensemble_takes_the_mean_log_probability(tmp_path):
    members = [untrained("plus"), untrained("mn", images=False)]
    for number, member in enumerate(members):
        member.save(tmp_path / str(number))
    expected = softmax(np.mean([np.log(member.answer(*ASK, IMAGE).probabilities) for member in members], axis=0))
    ensemble = dg.load([tmp_path / "0", tmp_path / "1"], device="cpu")
    np.testing.assert_allclose(ensemble.answer(*ASK, IMAGE).probabilities, expected, atol=1e-6)
    with pytest.raises(dg.InputError, match="models of one task"):
        dg.evaluate([untrained(), untrained(task="question")], [DIALOG])


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("config.json", lambda old: json.dumps(json.loads(old) | {"format_version": 99}).encode(), "format version 99"),
        ("config.json", lambda old: old.replace(b'"hidden_size": 12', b'"hidden_size": 8000'), "do not fit"),
        ("config.json", lambda old: old.replace(b'"layers": 2', b'"layers": 3'), "Missing key"),
        ("tokenizer.json", lambda old: b'{"words": []}', "do not fit"),
        ("model.safetensors", lambda old: old[:-5], "cut off"),
        ("model.safetensors", lambda old: old[:-4] + np.float32("nan").tobytes(), "NaN"),
        ("model.safetensors", lambda old: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_a_faulty_model_folder_is_refused(tmp_path, file, change, cause):
    untrained().save(tmp_path)
    (tmp_path / file).write_bytes(change((tmp_path / file).read_bytes()))
    with pytest.raises(dg.InputError, match=cause):
        dg.load(tmp_path)
