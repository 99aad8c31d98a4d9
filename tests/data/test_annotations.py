import pytest

import dialoggraph as dg
from dialoggraph.data.io.annotations import read_antecedents, read_dense
from dialoggraph.errors import InputError
from tests.samples import random_records, write_json

RECORDS = random_records([2, 3], options=3)
DENSE = {"image_id": 101, "round_id": 2, "gt_relevance": [0, 0.5, 1]}


@pytest.fixture
def read(tmp_path):
    def run(reader, records, dialogs=RECORDS):
        corpus = dg.read_dialogs(write_json(tmp_path / "d.json", dialogs))
        return reader(write_json(tmp_path / "labels.json", records), corpus)

    return run


@pytest.mark.parametrize(
    "records",
    [
        [DENSE],
        [{"image_id": "101", "round_id": 2.0, "relevance": ["0", "0.5", "1.0"], "note": None}],
        [DENSE | {"image_id": 999}, DENSE, DENSE | {"round_id": 1, "gt_relevance": [0, 0, 0]}],
    ],
)
def test_relevance_finds_its_round(read, records):
    assert {row: values.tolist() for row, values in read(read_dense, records).items()} == {3: [0, 0.5, 1]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"round_id": 0}, "round_id counts from 1"),
        ({"round_id": 4}, "has no such round"),
        ({"round_id": 1}, "doubled"),
        ({"gt_relevance": None}, "no values"),
        ({"gt_relevance": [1, 0]}, "2 values, but the round has 3 options"),
        ({"gt_relevance": [0, 2, 0]}, "between 0 and 1"),
        ({"gt_relevance": [0, "nan", 0]}, "between 0 and 1"),
    ],
)
def test_a_faulty_record_is_named(read, change, cause):
    with pytest.raises(InputError, match=rf"labels\.json: record 2: image 101, round .: .*{cause}"):
        read(read_dense, [DENSE | {"round_id": 1}, DENSE | change])


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([], "it is not a list of relevance records"),
        (DENSE, "it is not a list of relevance records"),
        ([DENSE | {"image_id": 5}], "none of its images"),
        ([DENSE | {"gt_relevance": [0, 0, 0]}], "no round has a relevant option"),
    ],
)
def test_a_useless_file_is_refused(read, records, cause):
    with pytest.raises(InputError, match=rf"labels\.json: {cause}"):
        read(read_dense, records)


def test_a_label_for_a_shared_image_is_not_guessed(read):
    with pytest.raises(InputError, match=r"2 dialogs in .* share this image"):
        read(read_dense, [DENSE], RECORDS * 2)


def test_antecedents_are_distinct_earlier_nodes(read):
    assert read(read_antecedents, [{"image_id": 101, "round_id": 3, "nodes": [2, 0, 2]}]) == {4: [0, 2]}
    for node in (3, -1):
        with pytest.raises(InputError, match=f"record 1: image 101, round 3: node {node} does not come before"):
            read(read_antecedents, [{"image_id": 101, "round_id": 3, "nodes": [node]}])
