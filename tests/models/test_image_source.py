"""Each model gets the right image."""

import numpy as np
import pytest
from PIL import Image

import dialoggraph as dg
from dialoggraph.data.images.features import FeatureArrays
from dialoggraph.models.ensemble import Ensemble
from tests.samples import WIDTH, random_dialogs, untrained

IMAGES = dict(zip((0, 42, "cat.jpg"), np.random.default_rng(0).normal(size=(3, 2, WIDTH)), strict=True))
ASK = "is it red", ["yes", "no", "two"]


@pytest.mark.parametrize("preset", ["plus", "abot"])
@pytest.mark.parametrize("image_id", IMAGES)
def test_a_store_gives_the_dialogs_own_image(preset, image_id):
    model, store = untrained(preset), dg.open_features(IMAGES)
    expected = model.answer(dg.Dialog("a dog"), *ASK, IMAGES[image_id]).probabilities
    np.testing.assert_array_equal(
        model.answer(dg.Dialog("a dog", image_id=image_id), *ASK, store).probabilities, expected
    )
    chat = model.converse("a dog", ASK[1], store, image_id)
    np.testing.assert_allclose(chat.answer(ASK[0]).probabilities, expected, atol=1e-6)


@pytest.mark.parametrize(("image_id", "cause"), [(None, "no `image_id` to pick one by"), (7, "image 7")])
def test_a_store_never_gives_some_other_image(image_id, cause):
    with pytest.raises(dg.InputError, match=cause):
        untrained().answer(dg.Dialog("a dog", image_id=image_id), *ASK, dg.open_features(IMAGES))


def test_each_member_of_an_ensemble_extracts_its_own_features(monkeypatch):
    by_name = {"vgg19:pool5": IMAGES[0], "vgg16:pool5": IMAGES[42]}
    monkeypatch.setattr(
        "dialoggraph.vision.source.photo_features", lambda _, name: FeatureArrays({0: by_name[name]}, name)
    )
    members, dialog = [untrained("plus"), untrained("paper")], dg.Dialog("a dog")
    for member, name in zip(members, by_name, strict=True):
        member.image_input = dg.ImageInput(WIDTH, name)
    each = [m.answer(dialog, *ASK, image).probabilities for m, image in zip(members, by_name.values(), strict=True)]
    expected = np.sqrt(each[0] * each[1])
    together = Ensemble(members).answer(dialog, *ASK, Image.new("RGB", (8, 8))).probabilities
    np.testing.assert_allclose(together, expected / expected.sum(), atol=1e-6)


def test_structure_needs_no_candidates():
    model, dialog = untrained("plus"), random_dialogs([3])[0]
    alone = model.structure(dialog, ASK[0], IMAGES[0])
    np.testing.assert_allclose(alone.weights, model.answer(dialog, *ASK, IMAGES[0]).structure.weights, atol=1e-6)
    assert alone.prediction is None
    assert untrained("lf").structure(dialog, ASK[0], IMAGES[0]) is None


@pytest.mark.parametrize("given", [{"yes": 1.0}, None, ["a"], [[1], [1, 2]]])
def test_a_scorer_that_gives_no_scores_is_named(given):
    with pytest.raises(dg.InputError, match="the scoring function gave"):
        dg.evaluate(lambda *_: given, random_dialogs([2, 2]))
