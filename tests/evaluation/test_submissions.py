import json

import pytest

import dialoggraph as dg
from dialoggraph.errors import InputError
from dialoggraph.evaluation.submissions import read_submission
from tests.samples import random_records, write_json

RECORDS = random_records([2, 1], options=3)
RANKS = [
    {"image_id": 100, "round_id": 1, "ranks": [2, 3, 1]},
    {"image_id": 100, "round_id": 2, "ranks": [1, 2, 3]},
    {"image_id": 101, "round_id": 1, "ranks": [3, 1, 2]},
]
TEXT_ONLY = [dg.Dialog("c", [(f"q {n}", f"a {n}"), (f"r {n}", f"b {n}")], n) for n in range(80)]


@pytest.fixture
def rewritten(tmp_path):
    def run(ranks, dialogs=RECORDS):
        corpus = dg.read_dialogs(write_json(tmp_path / "d.json", dialogs))
        read_submission(write_json(tmp_path / "ranks.json", ranks), corpus).write(tmp_path / "out.json")
        return json.loads((tmp_path / "out.json").read_text())

    return run


def by_length(dialog, question, candidates):
    return [len(text) for text in candidates]


@pytest.mark.parametrize(
    "ranks",
    [
        RANKS[::-1],
        [*RANKS, RANKS[0] | {"image_id": 5}],
        [r | {"image_id": str(r["image_id"]), "ranks": [float(n) for n in r["ranks"]], "model": "a"} for r in RANKS],
    ],
)
def test_ordinary_differences_give_evalais_own_layout(rewritten, ranks):
    assert rewritten(ranks) == RANKS


def test_dialogs_that_share_an_image_take_their_records_in_order(rewritten):
    ranks = [*RANKS, RANKS[2] | {"ranks": [1, 3, 2]}]
    assert rewritten(ranks, [*RECORDS, RECORDS[1]]) == ranks


def test_a_test_split_needs_only_its_last_rounds(rewritten):
    rounds = [{"question": "a", "answer": "b"}, {"question": "c", "options": ["d", "e", "f"]}]
    for ranks in (RANKS[1:2], RANKS[:2]):
        assert rewritten(ranks, [RECORDS[0] | {"dialog": rounds}]) == RANKS[1:2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ranks": [0, 1, 2]}, "record 3: image 101, round 1: the ranks are 0-based"),
        ({"ranks": [1, 1, 3]}, "record 3: image 101, round 1: the ranks are not a permutation"),
        ({"ranks": [0.2, 0.1, 0.9]}, "record 3: Expected `int`, got `float`"),
        ({"ranks": [2, 1]}, "record 3: image 101, round 1: it has 2 ranks, but the round has 3"),
        ({"round_id": 2}, "record 3: image 101, round 2: .* no such round"),
        ({"image_id": 100}, "record 3: image 100, round 1: this round is doubled"),
        ({"image_id": 5}, "image 101, round 1: it is incomplete"),
        ({"task": "question"}, "its records disagree"),
    ],
)
def test_a_faulty_record_is_named(rewritten, change, message):
    with pytest.raises(InputError, match=rf"ranks\.json: {message}"):
        rewritten([*RANKS[:2], RANKS[2] | change])


def test_built_and_given_candidates_are_never_confused(rewritten, tmp_path):
    with pytest.raises(InputError, match="has its own"):
        rewritten([record | {"built_candidates": True} for record in RANKS])
    with pytest.raises(InputError, match="lacks the answer candidates"):
        dg.score(write_json(tmp_path / "ranks.json", RANKS), TEXT_ONLY[:2])


@pytest.mark.parametrize("task", ["answer", "question"])
def test_built_candidates_are_rebuilt_from_the_same_dialogs_only(tmp_path, task):
    dialogs = TEXT_ONLY if task == "answer" else TEXT_ONLY[:5]
    evaluation = dg.evaluate(by_length, dialogs, task=task, device="cpu")
    evaluation.write_ranks(tmp_path / "ranks.json.gz")
    assert dg.score(tmp_path / "ranks.json.gz", dialogs[::-1]).metrics == evaluation.metrics
    with pytest.raises(InputError, match=r"record 1: image 0, .*give the dialogs that `evaluate` had"):
        dg.score(tmp_path / "ranks.json.gz", dialogs[1:])


@pytest.mark.real_data
def test_a_published_submission_is_accepted_and_written_back(real_data, tmp_path):
    published = real_data / "official/test_ranks.json"
    evaluation = dg.score(published, real_data / "official/test.json.gz")
    evaluation.write_ranks(tmp_path / "out.json")
    theirs, ours = (
        {(int(r["image_id"]), r["round_id"]): r["ranks"] for r in json.loads(path.read_text())}
        for path in (published, tmp_path / "out.json")
    )
    assert (evaluation.metrics, ours) == ({"rounds": 50}, theirs)


def test_ranks_of_other_built_candidates_are_refused(tmp_path):
    ranks = tmp_path / "ranks.json"
    dg.evaluate(by_length, TEXT_ONLY[:5], device="cpu").write_ranks(ranks)
    with pytest.raises(InputError, match="other built candidates"):
        dg.score(ranks, [dg.Dialog("c", [("q", "other"), ("r", "answers")], 0), *TEXT_ONLY[1:5]])
    for seed in (1, 2):
        dg.write_dialogs(dg.build_candidates(TEXT_ONLY[:5], seed=seed), tmp_path / f"{seed}.json")
    evaluation = dg.evaluate(by_length, tmp_path / "1.json", device="cpu")
    evaluation.write_ranks(ranks)
    assert dg.score(ranks, tmp_path / "1.json").metrics == evaluation.metrics
    with pytest.raises(InputError, match="other built candidates"):
        dg.score(ranks, tmp_path / "2.json")


def test_ranks_without_a_digest_are_for_lists_built_under_the_first_rules(tmp_path, caplog):
    dialogs = [dg.Dialog("c", [("q", answer)], image) for image, answer in enumerate(["5", "-5", "año", "ano", "no"])]
    # Written by version 0.2.0, for a scorer that put the truth first.
    ranks = [[2, 3, 1], [2, 3, 1], [2, 1, 3], [1, 2, 3], [2, 1, 3]]
    records = [{"image_id": n, "round_id": 1, "ranks": row, "built_candidates": True} for n, row in enumerate(ranks)]
    assert dg.score(write_json(tmp_path / "ranks.json", records), dialogs)["mrr"] == 1
    assert "has no digest" in caplog.text
