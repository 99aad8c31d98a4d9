import csv
import io
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dialoggraph as dg
from dialoggraph.evaluation.tables.intervals import interval
from tests.samples import TINY

DIALOG = np.repeat(np.arange(60), 5)


def runs(rng, seeds, gain=0.0, seed_spread=0.05):
    """Seeds differ by far more than the dialogs can tell."""
    shifts = gain + seed_spread * rng.normal(size=(seeds, 1))
    return shifts + 0.05 * rng.normal(size=(seeds, len(DIALOG)))


def table_of(**models):
    return dg.Table.of({name: [{"mrr": run} for run in seeds] for name, seeds in models.items()}, DIALOG)


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize("seed_spread", [0, 0.05])
def test_equal_models_are_seldom_called_different(seeds, seed_spread):
    rng = np.random.default_rng(0)
    pairs = ((runs(rng, seeds, 0, seed_spread), runs(rng, seeds, 0, seed_spread)) for _ in range(400))
    bounds = np.array([interval(a, DIALOG, b)[1:] for a, b in pairs])
    assert np.mean((bounds[:, 0] > 0) | (bounds[:, 1] < 0)) <= 0.05


def test_a_large_difference_is_real_only_with_seeds_on_both_sides():
    rng = np.random.default_rng(0)
    table = table_of(base=runs(rng, 3), better=runs(rng, 3, gain=1), alone=runs(rng, 1, gain=1), same=runs(rng, 3))
    assert table.frame.real.tolist() == [False, True, False, False]
    assert [line.split(" | ")[4].strip(" |") for line in table.markdown().splitlines()[3:6]] == ["yes", "unknown", "no"]
    assert not table_of(base=runs(rng, 1), better=runs(rng, 3, gain=1)).frame.real.any()


@given(st.integers(0, 100))
def test_with_one_source_of_variation_the_interval_is_students(seed):
    values = np.random.default_rng(seed).normal(size=6)
    expected = values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()
    np.testing.assert_allclose(interval(np.repeat(values, 3)[None], np.repeat(np.arange(6), 3)), expected)
    np.testing.assert_allclose(interval(np.tile(values[:, None], 4), np.arange(4)), expected)


def test_rounds_without_a_label_are_left_out():
    terms = np.array([[1.0, np.nan, 3.0, 5.0]])
    assert interval(terms, np.arange(4)) == interval(terms[:, [0, 2, 3]], np.arange(3))


def test_names_stay_text():
    rng, name = np.random.default_rng(0), "=a|b_$\\input{x}\n<i>"
    table = table_of(**{name: runs(rng, 2)})
    assert r"| =a\|b\_\$\\input{x} \<i\> | 2 |" in table.markdown()
    assert r"=a\textbar{}b\_\$\textbackslash{}input\{x\} \textless{}i\textgreater{} & 2 &" in table.latex()
    assert next(csv.DictReader(io.StringIO(table.csv())))["model"] == f"'{name}"


@pytest.mark.parametrize("suffix", [".md", ".csv", ".tex", ".png", ".pdf"])
def test_a_table_replaces_a_table_and_nothing_else(suffix, tmp_path):
    table, path = table_of(a=runs(np.random.default_rng(0), 2)), tmp_path / f"table{suffix}"
    dg.write_table(table, path)
    dg.write_table(table, path)
    own = b"My notes\n" + (path.read_bytes() if suffix in (".md", ".csv", ".tex") else b"")
    path.write_bytes(own)
    with pytest.raises(dg.InputError, match="overwrite"):
        dg.write_table(table, path)
    assert path.read_bytes() == own


@pytest.fixture(scope="module")
def seeded(scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "plus"
    dg.train_seeds(scenes / "train.json", out, 2, device="cpu", **TINY)
    return out


def test_the_command_gives_the_mean_over_seeds(seeded, scenes, cli, tmp_path):
    val = scenes / "val.json"
    each = [dg.evaluate(seeded / f"seed-{seed}", val) for seed in range(2)]
    each[1].write_ranks(tmp_path / "ranks.json")
    rows = cli("table", seeded, tmp_path / "ranks.json", "--dialogs", val, "--out", tmp_path / "t.md", "--json")["rows"]
    first, second = (row for row in rows if row["metric"] == "mrr")
    assert each[0]["mrr"] != each[1]["mrr"]
    assert (first["model"], first["seeds"], second["seeds"]) == ("plus", 2, 1)
    assert first["value"] == pytest.approx((each[0]["mrr"] + each[1]["mrr"]) / 2)
    assert second["difference"] == pytest.approx(each[1]["mrr"] - first["value"])
    assert f"{first['value']:.3f}" in (tmp_path / "t.md").read_text()


@pytest.mark.parametrize(("given", "seeds"), [(["2"], [0, 1]), (["4,7"], [4, 7]), (["4", "7"], [4, 7])])
def test_train_takes_a_count_or_the_seeds(given, seeds, scenes, cli, tmp_path):
    flags = "--dialogs", scenes / "val.json", "--preset", "san", "--small", "--max-steps", 1, "--out", tmp_path
    cli("train", *flags, "--seeds", *given)
    assert [dg.load(run).recipe.seed for run in sorted(tmp_path.iterdir())] == seeds


def test_other_runs_are_not_taken_for_seeds(seeded, scenes, tmp_path, refused):
    mixed, val = shutil.copytree(seeded, tmp_path / "mixed"), scenes / "val.json"
    dg.train(scenes / "train.json", mixed / "seed-2", seed=2, max_steps=1, device="cpu", **TINY)
    assert "differ in their steps" in refused("table", mixed, "--dialogs", val)
    assert "given twice" in refused("table", seeded, seeded, "--dialogs", val)
    assert "seed-0" in refused("evaluate", seeded, "--dialogs", val)
    assert "exclude" in refused("train", "--dialogs", val, "--out", tmp_path / "new", "--seed", 1, "--seeds", 2)


def test_models_must_rank_the_same_rounds(seeded, scenes):
    val = dg.read_dialogs(scenes / "val.json")
    with pytest.raises(dg.InputError, match="same things"):
        dg.table({"all": seeded, "part": dg.evaluate(seeded / "seed-0", val[:3])}, val)


def test_guessers_count_after_the_last_round(scenes, tmp_path):
    model = dg.train(scenes / "train.json", tmp_path, features=scenes / "train.h5", task="guess", max_steps=1, **TINY)
    inputs = scenes / "val.json", scenes / "val.h5"
    values = dg.table([tmp_path], *inputs).frame.set_index("metric").value
    assert values["r5"] == pytest.approx(dg.evaluate(model, *inputs)["r5"][-1])
