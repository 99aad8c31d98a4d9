import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

import dialoggraph as dg
from dialoggraph.data.ragged import Ragged, pointers
from dialoggraph.evaluation.antecedents import antecedent_terms
from dialoggraph.evaluation.bootstrap import bootstrap_interval
from dialoggraph.evaluation.metrics import ndcg
from tests.samples import untrained, write_json

OPTIONS = [str(number) for number in range(100)]


def rounds_file(tmp_path, *dialogs, question="is it red"):
    """Each dialog is a list of gt_index values."""
    records = [
        {
            "image_id": image,
            "caption": "a bus",
            "dialog": [
                {"question": question if t else "any cars", "options": OPTIONS, "gt_index": i}
                for t, i in enumerate(truths)
            ],
        }
        for image, truths in enumerate(dialogs)
    ]
    return write_json(tmp_path / "dialogs.json", records)


def constant(dialog, question, candidates):
    return np.zeros(len(candidates))


def in_order(dialog, question, candidates):
    return -np.arange(len(candidates))


def backwards(dialog, question, candidates):
    return np.arange(len(candidates))


def test_metrics_worked_out_by_hand(tmp_path):
    result = dg.evaluate(in_order, rounds_file(tmp_path, [0, 4], [9, 19]))
    expected = {"mrr": (1 + 0.2 + 0.1 + 0.05) / 4, "r1": 0.25, "r5": 0.5, "r10": 0.75, "mean_rank": 9, "rounds": 4}
    assert result.metrics == pytest.approx(expected)
    assert result.by("round_id").mean_rank.to_dict() == {1: 5.5, 2: 12.5}
    assert result.by("pronoun").mrr.to_dict() == pytest.approx({False: 0.55, True: 0.125})
    assert result.table().loc[3, ["image_id", "round_id", "best", "mean_rank"]].tolist() == [1, 2, "0", 20]


def test_a_single_round(tmp_path):
    dense = [{"image_id": 0, "round_id": 1, "gt_relevance": [0, 0.5, 1] + [0] * 97}]
    result = dg.evaluate(in_order, rounds_file(tmp_path, [2]), dense=write_json(tmp_path / "dense.json", dense))
    gain = (0.5 / math.log2(3)) / (1 + 0.5 / math.log2(3))
    expected = {"mrr": 1 / 3, "r1": 0, "r5": 1, "r10": 1, "mean_rank": 3, "ndcg": gain, "rounds": 1}
    assert result.metrics == pytest.approx(expected)
    assert result.intervals().loc["ndcg"].tolist() == pytest.approx([gain] * 3)


@given(st.lists(st.sampled_from([0, 0.2, 1]), min_size=1, max_size=9).filter(any), st.randoms())
def test_ndcg_is_one_for_the_best_order_and_never_more(relevance, random):
    relevance, ranks = np.array(relevance), random.sample(range(1, len(relevance) + 1), len(relevance))
    assert ndcg(rankdata(-relevance, "ordinal"), relevance) == pytest.approx(1)
    assert 0 <= ndcg(np.array(ranks), relevance) <= 1 + 1e-12


def test_a_constant_scorer_is_at_chance_on_built_candidates():
    dialogs = [
        dg.Dialog("a bus", [(f"question {t}", f"answer {(7 * d + t) % 300}") for t in range(10)]) for d in range(300)
    ]
    result = dg.evaluate(constant, dialogs)
    assert result["mrr"] == pytest.approx(0.052, abs=0.007)
    assert result["mean_rank"] == pytest.approx(50.5, abs=1.6)


@pytest.mark.parametrize("task", ["answer", "question"])
def test_a_scoring_function_sees_only_the_past(task):
    history, calls = [("one", "1"), ("two", "2"), ("three", "3")], []

    def spy(dialog, question, candidates):
        calls.append((dialog, question))
        return constant(dialog, question, candidates)

    dg.evaluate(spy, [dg.Dialog("a bus", history, 7)], task=task)
    expected = [(dg.Dialog("a bus", history[:t], 7), history[t][0]) for t in range(3)]
    assert calls == (expected if task == "answer" else [(dialog, None) for dialog, _ in expected[1:]])


@pytest.mark.parametrize(("scores", "cause"), [([1.0], r"shape \(1,\) for 100"), ([math.nan] * 100, "a score is NaN")])
def test_faulty_scores_are_refused(tmp_path, scores, cause):
    with pytest.raises(dg.InputError, match=f"image 0, round 1: .*{cause}"):
        dg.evaluate(lambda *_: scores, rounds_file(tmp_path, [0]))


def test_intervals_match_the_normal_theory_for_dialogs_not_rounds():
    means = np.random.default_rng(0).normal(size=400)
    low, high = bootstrap_interval(np.repeat(means, 10), np.repeat(np.arange(400), 10))
    assert (high - low) / 2 == pytest.approx(1.96 * means.std() / 20, rel=0.07)
    assert low < means.mean() < high


def test_a_comparison_is_paired(tmp_path):
    dialogs = rounds_file(tmp_path, *([truth] for truth in range(90)))
    one_worse = dg.evaluate(lambda *_: -np.roll(np.arange(100), -1), dialogs)
    result = dg.compare(one_worse, dg.evaluate(in_order, dialogs))
    assert result.loc["mean_rank"].tolist() == pytest.approx([46.5, 45.5, 1, 1, 1])
    with pytest.raises(dg.InputError, match="do not rank the same candidates"):
        dg.compare(one_worse, dg.evaluate(backwards, dg.read_dialogs(dialogs)[1:]))


def test_antecedent_credit_leaves_out_the_caption_and_shares_ties(tmp_path):
    corpus = dg.read_dialogs(rounds_file(tmp_path, [0] * 5))
    rows = [[1], [0.1, 0.9], [0.7, 0.2, 0.1], [0.1, 0.4, 0.1, 0.4], [0.2] * 5]
    weights = Ragged(np.concatenate(rows)[:, None], pointers([1, 2, 3, 4, 5]))
    terms = antecedent_terms(corpus, np.arange(5), weights, {1: [1], 2: [0, 1], 3: [3], 4: [0]})
    counted = {name.removeprefix("antecedent_"): values[~np.isnan(values)].tolist() for name, values in terms.items()}
    assert counted == {"accuracy": [1, 0.5], "random": [0.5, 1 / 3], "previous": [0, 1], "first": [1, 0]}


@pytest.mark.real_data
def test_the_known_baselines_of_the_pronoun_labels(real_data):
    folder = real_data / "subset"
    result = dg.evaluate(
        untrained(images=False, graph="constant"), folder / "val.json.gz", antecedents=folder / "antecedents_val.json"
    )
    rules = [result[f"antecedent_{rule}"] for rule in ("accuracy", "random", "previous", "first")]
    assert (result["antecedent_rounds"], rules) == (773, pytest.approx([0.31, 0.31, 0.34, 0.51], abs=0.005))
