"""Defaults that fit the data, fine-tuning, and word vectors."""

import numpy as np
import pytest
import torch

import dialoggraph as dg
from dialoggraph.training.sampler import Sampler
from dialoggraph.workflows.training.configuration import resolve
from tests.samples import TINY, objective_of, random_dialogs, random_records, untrained, write_json

DIALOGS = random_dialogs([3, 4, 2, 5] * 3)
IMAGES = dict(enumerate(np.random.default_rng(0).normal(size=(12, 6)), 100))
THINGS = "kettle mug sofa lamp shelf desk chair plant".split()


def test_the_defaults_learn_from_32_dialogs(tmp_path):
    dialogs = [dg.Dialog(f"a {t} with tag{'abcd'[k]}{t}", [("what is it", f"a {t}")]) for t in THINGS for k in range(4)]
    model = dg.train(dialogs, tmp_path, word_size=16, hidden_size=32, small=True)
    assert "tagamug" in model.tokenizer.words
    assert dg.evaluate(model, dialogs)["r1"] == 1


def test_a_large_corpus_and_the_users_own_choices_are_left_alone():
    corpus = dg.read_dialogs(random_dialogs([3] * 1700))
    assert resolve("plus").fitted_to(corpus).recipe == resolve("plus").recipe
    assert resolve("plus").fitted_to(corpus).settings == resolve("plus").settings
    chosen = resolve("plus", epochs=1, batch_size=9, min_count=3).fitted_to(corpus[:5])
    assert (chosen.recipe.epochs, chosen.recipe.batch_size, chosen.settings.min_count) == (1, 9, 3)


@pytest.mark.parametrize(("text", "min_count"), [("", 1), ("?!", 1), ("one", 50)])
def test_training_on_no_words_is_refused(tmp_path, text, min_count):
    with pytest.raises(dg.InputError, match="to learn from"):
        dg.train([dg.Dialog(text, [(text, text)])] * 3, tmp_path, min_count=min_count)


@pytest.mark.parametrize(
    ("preset", "kept"),
    [("plus", {"link_weight": 0.3}), ("qbot", {"guess_weight": 20_000}), ("abot", {"word_rate": 10})],
)
def test_fine_tuning_keeps_the_recipe_and_the_weights_and_grows_the_vocabulary(tmp_path, preset, kept):
    first = dg.train(DIALOGS, tmp_path / "first", features=IMAGES, preset=preset, **TINY)
    before = {name: tensor.clone() for name, tensor in first.state_dict().items()}
    more = [dg.Dialog("an okapi", [("is it a gnu", "no an okapi")], 100), *DIALOGS[1:4]]
    for name, init in {"folder": tmp_path / "first", "object": first}.items():
        tuned = dg.train(more, tmp_path / name, features=IMAGES, init=init, epochs=1, learning_rate=1e-12)
        assert {key: getattr(tuned.recipe, key) for key in kept} == kept
        assert tuned.tokenizer.words[: len(first.tokenizer.words)] == first.tokenizer.words
        assert set(tuned.tokenizer.words) - set(first.tokenizer.words) == {"an", "okapi", "gnu"}
        for key, old in before.items():
            torch.testing.assert_close(tuned.state_dict()[key][tuple(map(slice, old.shape))], old)
    torch.testing.assert_close(first.state_dict(), before, atol=0, rtol=0)


def test_a_preset_given_with_a_model_sets_the_recipe_and_must_fit():
    model = untrained("plus")
    model.recipe = model.Recipe(link_weight=0.7)
    assert resolve(init=model).recipe.link_weight == 0.7
    assert resolve("plus", init=model).recipe == resolve("plus").recipe
    for other in ("pretrained", "paper", "abot"):
        with pytest.raises(dg.InputError, match="the model to start from has"):
            resolve(other, init=model)


def test_training_works_with_gradients_switched_off(tmp_path):
    plain = dg.train(DIALOGS, tmp_path / "plain", **TINY)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            model = dg.train(DIALOGS, tmp_path / mode.__name__, **TINY)
        torch.testing.assert_close(model.state_dict(), plain.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("frozen", [True, False])
def test_word_vectors_start_the_embeddings(tmp_path, frozen):
    (tmp_path / "glove.txt").write_text("dog 0.5 -1 2\nokapi 1 1 1\nbus 0.25 0 -3\n")
    settings = {name: value for name, value in TINY.items() if name != "word_size"}
    model = dg.train(DIALOGS, tmp_path / "run", word_vectors=tmp_path / "glove.txt", freeze_words=frozen, **settings)
    rows = dg.load(tmp_path / "run").text_encoder.embedding.weight[model.tokenizer.encode("dog bus")]
    given = torch.tensor([[0.5, -1, 2], [0.25, 0, -3]])
    torch.testing.assert_close(rows, given, atol=0.1, rtol=0)
    assert torch.equal(rows, given) == frozen


def test_long_dialogs_and_long_lists_get_passes_of_their_own_with_the_same_loss(tmp_path):
    records = random_records([10] * 6 + [60, 60, 60])
    records[0]["dialog"][0]["options"] += [f"option {number}" for number in range(6000)]
    objective = objective_of(untrained(images=False), dg.read_dialogs(write_json(tmp_path / "d.json", records))).eval()
    (shares,) = Sampler(objective.examples, 32, 0, objective.cost).shares(range(1), 1, range(1))
    assert [0] in [share.examples.tolist() for share in shares]
    assert all((share.examples >= 6).sum() <= 1 for share in shares)
    whole = shares[0]._replace(examples=shares[0].whole)
    with torch.no_grad():
        one, *parts = (objective(objective.make_batch(share), 0)["ranking_loss"].item() for share in (whole, *shares))
    assert sum(parts) == pytest.approx(one, rel=1e-5)


def test_words_start_from_their_cooccurrence_unless_they_have_vectors(scenes, trained, tmp_path):
    def likeness_of_colours(name, **more):
        settings = TINY | {"word_size": 24, "freeze_words": True, "max_steps": 1} | more
        model = dg.train(scenes / "train.json", tmp_path / name, **settings)
        colours = model.text_encoder.embedding.weight[model.tokenizer.encode("red green blue yellow")]
        return torch.cosine_similarity(colours[1:], colours[:1]).mean()

    assert likeness_of_colours("counted") > likeness_of_colours("random", cooccurrence_start=False) + 0.4
    with pytest.raises(dg.InputError, match="cooccurrence_start would have no effect"):
        dg.train(scenes / "train.json", tmp_path / "tuned", init=trained, cooccurrence_start=True)
