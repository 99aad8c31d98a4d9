import pytest

import dialoggraph as dg
from dialoggraph.workflows.training.configuration import resolve
from tests.samples import untrained


def test_the_paper_preset_has_the_papers_sizes():
    plan = resolve("paper")
    model, training = plan.settings, plan.recipe
    assert (model.word_size, model.hidden_size, model.layers, model.em_steps, model.dropout) == (300, 512, 2, 3, 0.5)
    assert (training.batch_size, training.learning_rate, training.negative_share) == (32, 1e-3, 1)


@pytest.mark.parametrize("preset", ["plus", "paper", "lf"])
def test_a_model_of_any_size_is_of_its_preset(preset):
    model = untrained(preset, word_size=6, hidden_size=10, layers=3, dropout=0.4)
    assert model.preset_name == preset
    assert resolve(preset, init=model).settings.hidden_size == 10


def test_flags_override_the_file_and_the_file_overrides_the_preset(tmp_path):
    (config := tmp_path / "c.yaml").write_text("hidden-size: 40\nepochs: 7\nlearning_rate: 3e-4\n")
    plan = resolve("paper", True, config, epochs=9)
    model, training = plan.settings, plan.recipe
    assert (model.word_size, model.hidden_size, training.epochs, training.learning_rate) == (128, 40, 9, 3e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epoch: 3", "epoch: there is no such setting; did you mean epochs"),
        ("epochs: 0", "epochs: Expected `int` >= 1"),
        ("graph: sparse", "graph: Invalid enum value"),
        ("learning_rate: .nan", "learning_rate: "),
        ("learning_rate: inf", "learning_rate: "),
        ("epochs: 010", "epochs: Expected `int`"),
        ("seed: 2027-13-45", "seed: Expected `int`"),
        ("em-steps: 1\nem_steps: 2", "line 2: em_steps is set twice"),
        ("model:\n  layers: 1", "line 1: expected `setting: value`"),
        ("- epochs", "expected lines of"),
        ("epochs: [", "it is not valid YAML"),
        ("[" * 5000, "it is not valid YAML"),
        ("#" * 70_000, "it is larger than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_file_is_named_with_its_cause(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(dg.InputError, match=rf"c\.yaml: {cause}"):
        resolve(config=tmp_path / "c.yaml")


def test_settings_that_would_do_nothing_or_cannot_fit_are_refused():
    with pytest.raises(dg.InputError, match="graph would have no effect: it applies to the EM graph"):
        resolve("lf", graph="constant")
    with pytest.raises(dg.InputError, match="edge_dropout: it would have no effect, since the family graph-guesser"):
        resolve("plus", task="guess", edge_dropout=0.1)
    with pytest.raises(dg.InputError, match="no preset 'best'"):
        resolve("best")
    with pytest.raises(dg.InputError, match="hidden_size is 8, but the model to start from has 512"):
        resolve(init=untrained("paper", hidden_size=512), hidden_size=8)
    with pytest.raises(dg.InputError, match="the model to start from has"):
        resolve("paper", init=untrained("plus"))
