import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

import dialoggraph as dg
from dialoggraph.data.ragged import Ragged
from dialoggraph.data.ties import best_first
from dialoggraph.evaluation.submissions import Submission


def evaluated(records, score=len, relevance=None):
    corpus = dg.read_dialogs(records)
    options = corpus.answer_candidates.options
    scores = Ragged(np.array([score(corpus.texts[text]) for text in options.values], float), options.ptr)
    return dg.Evaluation(Submission.of_scores(corpus, "answer", scores, False, relevance), relevance or {})


def record(image, options, truth=0):
    return {"image_id": image, "dialog": [{"question": "q", "options": options, "gt_index": truth}]}


@given(
    st.lists(st.lists(st.sampled_from(["a", "b", "B", "cc", "dd"]), min_size=1, max_size=6), min_size=1), st.randoms()
)
def test_no_order_changes_a_figure(lists, rng):
    labelled = [[(text, not at, rng.choice([0.2, 0.6, 1])) for at, text in enumerate(texts)] for texts in lists]
    results = []
    for _ in range(3):
        rows = [rng.sample(row, len(row)) for row in rng.sample(labelled, len(labelled))]
        records = [record(7, [o[0] for o in row], [o[1] for o in row].index(True)) for row in rows]
        results.append(evaluated(records).metrics)
        row = rng.sample(labelled[0], len(labelled[0]))
        texts, is_truth, relevance = map(list, zip(*row, strict=True))
        results[-1]["ndcg"] = evaluated([record(7, texts, is_truth.index(True))], len, {0: np.array(relevance)})["ndcg"]
    assert results[0] == results[1] == results[2]


@given(st.lists(st.lists(st.text("ab", max_size=3), min_size=1, max_size=7), min_size=1, max_size=6))
def test_ranks_are_permutations_that_follow_the_scores(lists):
    result = evaluated([record(image, texts) for image, texts in enumerate(lists)])
    for row, texts in enumerate(lists):
        ranks, loss = result.submission.ranks[row], [-len(text) for text in texts]
        assert sorted(ranks) == list(range(1, len(texts) + 1))
        assert ((rankdata(loss, "min") <= ranks) & (ranks <= rankdata(loss, "max"))).all()
    assert result.submission.tied_rounds == sum(len(texts[0]) in map(len, texts[1:]) for texts in lists)


@pytest.mark.parametrize("options", [[str(number) for number in range(100)], ["twin"] * 100])
def test_a_constant_scorer_is_at_chance_with_the_truth_first(options):
    result = evaluated([record(image, options) for image in range(1500)], lambda text: 0)
    assert result["mrr"] == pytest.approx(0.052, abs=0.009)
    assert result["mean_rank"] == pytest.approx(50.5, abs=2.2)
    assert result.notes == ["A tie decided 1500 of 1500 rounds, by a seeded draw."]


def test_the_label_does_not_move_distinct_options():
    ranks = [evaluated([record(1, list("abcde"), truth)]).submission.ranks.values.tolist() for truth in range(5)]
    assert ranks == ranks[:1] * 5


def test_the_written_file_gives_the_printed_metrics(tmp_path):
    rng = random.Random(0)
    records = [record(image, rng.choices(["a", "b", "cc"], k=5), rng.randrange(5)) for image in range(50)]
    result = evaluated(records)
    result.write_ranks(tmp_path / "ranks.jsonl")
    assert dg.score(tmp_path / "ranks.jsonl", records).metrics == result.metrics


def test_notes_say_what_the_metrics_rest_on():
    result = evaluated([record(1, ["a", "bb"]), record(2, ["a", "bb", "ccc"])], len, {0: np.array([1, 0.2])})
    assert result.notes == ["Rounds have 2 to 3 candidates, not VisDial's 100.", "NDCG covers 1 of 2 dialogs."]


def test_the_best_of_equal_texts_does_not_depend_on_their_order():
    lists = [[f"{word} {number}" for word in "abcd"] for number in range(200)]
    best = [texts[best_first(texts, [1, 1, 1, 0])[0]] for texts in lists]
    assert best == [texts[::-1][best_first(texts[::-1], [0, 1, 1, 1])[0]] for texts in lists]
    assert [sum(text[0] == word for text in best) for word in "abcd"] == pytest.approx([67, 67, 67, 0], abs=20)
