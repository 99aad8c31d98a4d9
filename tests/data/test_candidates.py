from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import dialoggraph as dg
from dialoggraph.data import candidates, similarity
from dialoggraph.data.similarity import nearest
from dialoggraph.data.text.normalise import normalise
from dialoggraph.errors import InputError
from tests.samples import random_records, write_json

NAMES = ["".join(letters) for letters in product("bcdfghjk", repeat=3)]
# Ten topics of 30 dialogs each. Every answer and every second question is said once.
DIALOGS = [
    dg.Dialog("c", [(f"topic {NAMES[n % 10]}", f"first {name}"), (f"next {name}", f"second {name}")], n)
    for n, name in enumerate(NAMES[:300])
]
both_tasks = pytest.mark.parametrize("task", ["answer", "question"])


def lists(corpus, task):
    options, texts = corpus.candidates(task).options, list(corpus.texts.raw)
    return {corpus.place(row): [texts[text] for text in options[row]] for row in corpus.ranked_rounds(task)}


@both_tasks
@pytest.mark.parametrize("chunk", [12_000, 70])
def test_lists_are_distinct_hold_the_truth_and_ignore_the_order_of_records(task, chunk, monkeypatch):
    monkeypatch.setattr(candidates, "CHUNK_ROUNDS", chunk)
    corpus = dg.build_candidates(DIALOGS, task)
    built, rounds = lists(corpus, task), corpus.ranked_rounds(task)
    truths = [a for d in DIALOGS for _, a in d.history] if task == "answer" else [d.history[1][0] for d in DIALOGS]
    targets = corpus.candidates(task).target[rounds]
    assert [options[target] for options, target in zip(built.values(), targets, strict=True)] == truths
    assert {len(set(options)) for options in built.values()} == {100}
    assert set().union(*built.values()) == set(truths)
    assert len(set(targets)) > 80
    assert lists(dg.build_candidates(DIALOGS[::-1], task), task) == built


@pytest.mark.parametrize(("task", "round_id", "word"), [("answer", 1, "first"), ("question", 2, "next")])
def test_similar_rounds_lend_their_truths(task, round_id, word):
    options = lists(dg.build_candidates(DIALOGS, task), task)[f"image 3, round {round_id}"]
    assert {f"{word} {name}" for name in NAMES[3:300:10]} <= set(options)


def test_neighbours_are_the_most_similar_of_other_dialogs():
    texts = ["is it red", "is it red", "is it red now", "red it is", "how many"]
    corpus = dg.read_dialogs([dg.Dialog("c", [(text, "a") for text in texts])])
    found = nearest(corpus.texts.words.take(corpus.question), np.array([0, 0, 1, 2, 3]), 4)
    assert found[:2].tolist() == [[2, 3, 4, -1]] * 2


@given(arrays(np.float32, (3, 40), elements=st.sampled_from([-1, 0, 2**-100, 0.25, 1])), st.integers(1, 40))
def test_of_equally_similar_texts_the_earlier_is_taken(values, count):
    assert similarity._highest(values, count).tolist() == np.argsort(-values, kind="stable")[:, :count].tolist()


def test_frequent_answers_come_from_the_file_unless_train_is_given():
    def repeating(word):
        return [dg.Dialog("c", [("why", f"{word} {name}") for name in NAMES[:30]] * 2, word)]

    for train, word in ((None, "own"), (repeating("train"), "train")):
        built = lists(dg.build_candidates(DIALOGS + repeating("own"), train=train), "answer")
        assert set.intersection(*map(set, built.values())) == {f"{word} {name}" for name in NAMES[:30]}


def test_the_seed_decides_the_bytes(tmp_path):
    written = []
    for seed in (1, 1, 2):
        dg.write_dialogs(dg.build_candidates(DIALOGS[:20], seed=seed), tmp_path / "out.json.gz")
        written.append((tmp_path / "out.json.gz").read_bytes())
    assert written[0] == written[1] != written[2]


@given(st.lists(st.lists(st.sampled_from(["yes", "Yes.", "2", "two", "no", ""]), min_size=1, max_size=4), min_size=1))
def test_tiny_corpora_list_each_wording_once(answers):
    corpus = dg.build_candidates([dg.Dialog("c", [("q", answer) for answer in said]) for said in answers])
    wordings = sorted({tuple(normalise(answer)) for said in answers for answer in said})
    for row, options in enumerate(lists(corpus, "answer").values()):
        assert sorted(tuple(normalise(option)) for option in options) == wordings
        assert options[corpus.answer_candidates.target[row]] == corpus.texts[corpus.answer[row]]


def test_given_candidates_stay_and_only_missing_ones_are_built(tmp_path):
    records = random_records([2, 2])
    records[0]["dialog"][1] = {"question": "why", "answer": "because"}
    records[1]["dialog"][1] = {"question": "unanswered"}
    corpus = dg.build_candidates(write_json(tmp_path / "d.json", records))
    first, built, third = lists(corpus, "answer").values()
    assert [first, third] == [record["dialog"][0]["options"] for record in records]
    assert built[corpus.answer_candidates.target[1]] == "because"


def test_dialogs_without_a_truth_are_refused():
    short = [dg.Dialog("c", [("q", "a")])]
    for dialogs, train in ((short, None), (DIALOGS[:2], short)):
        with pytest.raises(InputError, match="need at least a dialog of two rounds"):
            dg.build_candidates(dialogs, "question", train=train)
