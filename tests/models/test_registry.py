"""A user's own modules go through the same door as the built-in ones, and nothing comes back changed."""

import json
import shutil

import numpy as np
import pytest
import torch
from torch import nn

import dialoggraph as dg
from dialoggraph.models import registry
from tests.samples import TINY, random_dialogs, untrained

DIALOGS = random_dialogs([3, 4, 2, 5] * 3)
ASK = DIALOGS[0], "is it red", ["yes", "no", "two"]


@pytest.fixture(autouse=True)
def own_table(monkeypatch):
    monkeypatch.setattr(registry, "_TABLE", {kind: dict(registry.table(kind)) for kind in registry._TABLE})


class Nearest(dg.nn.Link):
    def __init__(self, channels):
        super().__init__()

    def forward(self, key_i, key_j, edge_attr):
        return -(key_i - key_j).square().sum(dim=-1)


class FirstWords(dg.RankingModel):
    def __init__(self, settings, tokenizer, image_input=None):
        super().__init__(settings, tokenizer)
        self.words = nn.Embedding(len(tokenizer), 4, padding_idx=0)
        self.register_buffer("scale", torch.linspace(1, 2, 4), persistent=False)

    def forward(self, batch):
        texts = self.words(batch.texts.tokens).sum(dim=1) * self.scale
        state = texts[batch.query_row] + texts[batch.text_row[batch.graphs.ptr[1:] - 2]]
        return (state @ texts.T).gather(1, batch.candidate_row.clamp_min(0))


def test_a_folder_whose_module_is_not_registered_is_refused_by_name(tmp_path):
    dg.register("nearest")(Nearest)
    untrained(link="nearest", images=False).save(tmp_path)
    assert isinstance(dg.load(tmp_path).reasoner.conv.link, Nearest)
    del registry._TABLE["link"]["nearest"]
    with pytest.raises(dg.InputError, match="the link 'nearest' is not registered"):
        dg.load(tmp_path)


@pytest.mark.parametrize("key", ["family", "link", "reasoner"])
def test_loading_imports_nothing_that_a_folder_names(tmp_path, monkeypatch, key):
    untrained().save(tmp_path)
    (tmp_path / "named.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (config if key == "family" else config["settings"])[key] = "named"
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(dg.InputError, match="'named' is not registered"):
        dg.load(tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: setattr(model.reasoner.conv, "link", Nearest(12)),
        lambda model: setattr(model.reasoner.conv, "link", type("Tweaked", (dg.nn.DotLink,), {})(12)),
        lambda model: setattr(model.reasoner.conv, "em_steps", 5),
        lambda model: setattr(model, "extra", nn.Linear(2, 2)),
    ],
)
def test_a_model_changed_by_hand_is_refused_before_anything_is_written(tmp_path, change):
    model = untrained(images=False)
    change(model)
    for write in (model.save, lambda out: dg.train(DIALOGS, out, model=model)):
        with pytest.raises(dg.InputError, match="could not be loaded again"):
            write(tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_an_unregistered_model_is_refused_and_a_registered_one_resumes_exactly(tmp_path):
    with pytest.raises(dg.InputError, match="its class is not registered"):
        FirstWords(dg.Settings(), dg.data.Tokenizer(["a"])).save(tmp_path / "none")
    dg.register("first")(FirstWords)
    dg.check_model("first")
    whole = dg.train(DIALOGS, tmp_path / "whole", preset="first", epochs=2)
    dg.train(DIALOGS, tmp_path / "parts", preset="first", epochs=2, max_steps=2)
    dg.train(DIALOGS, tmp_path / "parts", preset="first", epochs=2, resume=True)
    np.testing.assert_array_equal(
        dg.load(tmp_path / "parts").answer(*ASK).probabilities, whole.answer(*ASK).probabilities
    )


def test_a_model_object_is_trained_in_place_with_its_presets_recipe(tmp_path):
    model = untrained("plus", images=False)
    before = model.answer(*ASK).probabilities
    assert dg.train(DIALOGS, tmp_path, model=model, epochs=1) is model
    assert not np.allclose(model.answer(*ASK).probabilities, before)
    assert dg.load(tmp_path).recipe.link_weight == 0.3


@pytest.mark.parametrize(
    ("fault", "scores"),
    [
        ("reads the truth", lambda s, batch: s + nn.functional.one_hot(batch.graphs.y.clamp_min(0), s.size(1))),
        ("order of the candidates", lambda s, batch: s - torch.arange(s.size(1))),
        ("differently alone", lambda s, batch: s - s.mean()),
        (
            "the history and the question should change",
            lambda s, batch: s * 0 + batch.texts.tokens[batch.candidate_row, 0],
        ),
        ("no finite gradient", lambda s, batch: s.detach()),
    ],
)
def test_the_contract_checks_find_each_kind_of_fault(fault, scores):
    @dg.register("faulty")
    class Faulty(FirstWords):
        def forward(self, batch):
            return scores(super().forward(batch), batch)

    with pytest.raises(AssertionError, match=fault):
        dg.check_model("faulty")


@pytest.mark.parametrize(("name", "cls"), [("dot", Nearest), ("graph", FirstWords), ("plus", FirstWords)])
def test_a_built_in_name_cannot_be_taken(name, cls):
    with pytest.raises(dg.InputError, match="is taken"):
        dg.register(name)(cls)


@pytest.mark.parametrize(
    ("preset", "setting"),
    [
        ("lf", {"edge_dropout": 0.1}),
        ("mn", {"link_weight": 0.1}),
        ("hre", {"history_mean": True}),
        ("abot", {"fusion": "none"}),
        ("abot", {"negative_share": 0.5}),
        ("qbot", {"reads": "caption"}),
        ("recap", {"human_rounds": 2}),
        ("plus", {"guess_weight": 2}),
        ("plus", {"dense_weight": 0.5}),
        ("plus", {"pretrained_rate": 0.5}),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(tmp_path, preset, setting):
    with pytest.raises(dg.InputError, match=f"{next(iter(setting))}.* would have no effect"):
        dg.train(DIALOGS, tmp_path, preset=preset, **setting)


def test_a_folder_with_another_models_vocabulary_is_refused(tmp_path):
    for name in ("mugs", "kettles"):
        untrained(tokenizer=dg.data.Tokenizer(["any", name])).save(tmp_path / name)
    shutil.copy(tmp_path / "mugs/tokenizer.json", tmp_path / "kettles")
    with pytest.raises(dg.InputError, match=r"tokenizer\.json: it is not the vocabulary"):
        dg.load(tmp_path / "kettles")


def test_the_joined_reasoner_is_never_left_without_the_question(tmp_path):
    assert untrained("paper", reasoner="joined").settings.readout == "concat"
    with pytest.raises(dg.InputError, match="would never read the question"):
        dg.train(DIALOGS, tmp_path, preset="paper", reasoner="joined", readout="state", **TINY)


def test_every_public_name_is_listed_and_documented():
    assert set(dir(dg)) == set(dg.__all__) >= {"load", "train", "register"}
    modules = dg, dg.nn, dg.data, dg.viz, dg.mrf, dg.vision
    public = [getattr(module, name) for module in modules for name in module.__all__]
    assert [item for item in public if callable(item) and not item.__doc__] == []
