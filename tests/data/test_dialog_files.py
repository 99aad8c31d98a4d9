import bz2
import codecs
import gzip
import io
import json
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialoggraph as dg
from dialoggraph.data.dialog import MAX_ROUNDS
from dialoggraph.data.images.image_ids import image_key
from dialoggraph.data.io import json_files
from dialoggraph.errors import InputError
from tests.samples import random_records

RECORDS = random_records([3, 1, 2])
PLAIN = json.dumps(RECORDS).encode()
ZIP_METHODS = [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD]


def spelled_out(corpus):
    """The corpus in the layout of `random_records`."""
    records = [{"image_id": d.image_id, "caption": d.caption, "dialog": []} for d in corpus]
    for row, dialog in enumerate(corpus.dialog_of):
        entry = {"question": corpus.texts[corpus.question[row]]}
        if corpus.answer[row] >= 0:
            entry["answer"] = corpus.texts[corpus.answer[row]]
        for task, prefix in (("answer", ""), ("question", "question_")):
            candidates = corpus.candidates(task)
            if len(candidates.options[row]):
                entry[f"{prefix}options"] = [corpus.texts[text] for text in candidates.options[row]]
            if candidates.target[row] >= 0:
                entry[f"{prefix}gt_index"] = candidates.target[row]
        records[dialog]["dialog"].append(entry)
    return records


def with_rounds(change, records=RECORDS):
    return [record | {"dialog": [change(entry) for entry in record["dialog"]]} for record in records]


def official(records=RECORDS, number=int):
    questions, answers = ["never asked"], ["never said"]

    def index(pool, text):
        pool.append(text)
        return number(len(pool) - 1)

    def pooled(entry):
        made = {}
        for key, value in entry.items():
            pool = questions if key.startswith("question") else answers
            if isinstance(value, list):
                made["answer_options" if key == "options" else key] = [index(pool, text) for text in value]
            else:
                made[key] = index(pool, value) if isinstance(value, str) else number(value)
        return made

    dialogs = with_rounds(pooled, records)
    return {"version": "1.0", "data": {"dialogs": dialogs, "questions": questions, "answers": answers}}


def lines(records=RECORDS, end="\n"):
    return "".join(json.dumps(record) + end for record in records).encode()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("dialogs") / "dialogs.json"

    def run(content):
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return dg.read_dialogs(path)

    return run


SAME = {
    "v0.5": PLAIN,
    "official": official(),
    "indices as floats": official(number=float),
    "indices as text": official(number=str),
    "no pools": {"data": {"dialogs": RECORDS}},
    "lines": lines(),
    "lines with CRLF and gaps": b"\r\n" + lines(end="\r\n  \r\n"),
    "lines with a BOM": codecs.BOM_UTF8 + lines().rstrip(),
    "BOM": codecs.BOM_UTF8 + PLAIN,
    "UTF-16": PLAIN.decode().encode("utf-16"),
    "indented": json.dumps(official(), indent=1).replace("\n", "\r\n").encode(),
    "gzip": gzip.compress(codecs.BOM_UTF8 + PLAIN, mtime=0),
    "zip": zipped({"a/val.json": PLAIN, "__MACOSX/a/._val.json": b"\0", "README": b"hello"}),
    "extra keys": [record | {"url": None} for record in with_rounds(lambda entry: entry | {"worker": [1]})],
    "float ids": [record | {"image_id": float(record["image_id"])} for record in RECORDS],
    "text ids": [record | {"image_id": str(record["image_id"])} for record in RECORDS],
    "answers by gt_index alone": with_rounds(lambda entry: entry | {"answer": None}),
}


@pytest.mark.parametrize("name", SAME)
def test_layouts_and_ordinary_differences_read_alike(read, name):
    assert spelled_out(read(SAME[name])) == RECORDS


@pytest.mark.parametrize("form", [lambda records: records, official, lines])
def test_text_only_dialogs(read, form):
    records = with_rounds(lambda entry: {key: entry[key] for key in ("question", "answer")})
    for part in (records, records[:1]):
        assert spelled_out(read(form(part))) == part


def test_test_split_ends_with_options_and_no_answer(read):
    rounds = [{"question": "a", "answer": "b"}, {"question": "c", "options": ["d", "e"]}]
    records = [{"image_id": 1, "caption": "f", "dialog": rounds}]
    corpus = read(official(records))
    assert spelled_out(corpus) == records
    assert corpus[0].history == [("a", "b")]
    assert "never said" not in list(corpus.texts.raw)


def test_spelling_and_order_keep_the_fingerprint_and_words_change_it(read):
    def shouted(entry):
        return entry | {"question": entry["question"].upper() + "?", "answer": entry["answer"].title() + "."}

    named = [r | {"image_id": f"COCO_val2014_{r['image_id']:012}.jpg"} for r in with_rounds(shouted)[::-1]]
    assert read(named).fingerprint() == read(PLAIN).fingerprint()
    assert read([RECORDS[0] | {"caption": "other"}, *RECORDS[1:]]).fingerprint() != read(PLAIN).fingerprint()


def test_a_missing_gt_index_is_found_and_an_answer_may_be_a_number(read):
    corpus = read([RECORDS[0] | {"dialog": [{"question": "how many", "answer": 2, "options": ["one", "Two."]}]}])
    assert (corpus.answer_candidates.target.tolist(), corpus[0].history) == ([1], [("how many", "2")])


@pytest.mark.parametrize("name", ["out.json", "out.json.gz", "out.zip", "out.jsonl", "out.jsonl.gz", "out.jsonl.zip"])
def test_written_files_read_back_and_repeat_their_bytes(read, tmp_path, name):
    records = [*random_records([100, 1], options=3), RECORDS[0] | {"image_id": "my/cat.jpg"}, RECORDS[0]]
    dg.write_dialogs(read(records), tmp_path / name)
    first = (tmp_path / name).read_bytes()
    assert spelled_out(read(first)) == records
    dg.write_dialogs(read(records), tmp_path / name)
    assert (tmp_path / name).read_bytes() == first


@given(st.lists(st.tuples(st.text(), st.lists(st.tuples(st.text(), st.text()), min_size=1, max_size=3)), min_size=1))
def test_any_text_survives_writing(tmp_path_factory, contents):
    dialogs = [dg.Dialog(caption, history, number) for number, (caption, history) in enumerate(contents)]
    path = tmp_path_factory.getbasetemp() / "any_text.json"
    dg.write_dialogs(dg.read_dialogs(dialogs), path)
    assert list(dg.read_dialogs(path)) == dialogs


@pytest.mark.parametrize(
    "part", [slice(None), slice(1, None), slice(-2, -1), slice(0, 99), slice(0, 3, 2), slice(None, None, -1)]
)
def test_slices_are_those_of_a_list(read, part):
    assert spelled_out(read(PLAIN)[part]) == RECORDS[part]


@pytest.mark.parametrize("part", [slice(2, 1), slice(5, 9)])
def test_empty_slices_are_refused(read, part):
    with pytest.raises(InputError, match=r"dialogs\.json: the slice"):
        read(PLAIN)[part]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"question": -1}, "question index -1 is out of range"),
        ({"answer": 10**12}, "answer index 1000000000000 is out of range"),
        ({"answer_options": [0, 999]}, "answer index 999 is out of range"),
        ({"question_options": [-2]}, "question index -2 is out of range"),
        ({"gt_index": 5}, "gt_index 5 is out of range"),
        ({"gt_index": -1}, "gt_index -1 is out of range"),
        ({"answer": 0}, "gt_index . points at .* but the answer is 'never said'"),
        ({"answer": 0, "gt_index": None}, "the answer 'never said' is not among its options"),
        ({"answer": None, "gt_index": None}, "it has no answer"),
        ({"answer_options": None}, "it has a gt_index but no answer options"),
        ({"answer_options": []}, "its list of answer options is empty"),
    ],
)
def test_a_faulty_round_is_named(read, change, cause):
    content = official()
    content["data"]["dialogs"][2]["dialog"][0] |= change
    with pytest.raises(InputError, match=rf"dialogs\.json: dialog 3 \(image 102\), round 1: {cause}"):
        read(content)


FAULTY = {
    "the file is empty": b" \n",
    "it is a web page": gzip.compress(b"\n<!DOCTYPE html>"),
    "it is a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "it is an HDF5 feature file": b"\x89HDF\r\n",
    "it is packed, but not as gzip or zip": bz2.compress(PLAIN),
    "the JSON is cut off": PLAIN[:-9],
    "line 3: the JSON is cut off": lines()[:-9],
    "it is cut off or damaged": gzip.compress(PLAIN)[:-9],
    "the archive must hold exactly one JSON file, and holds: a.json, b.json": zipped({"a.json": "", "b.json": ""}),
    "line 2: JSON is malformed.*near .*NaN": b'[\n{"caption": NaN}]',
    "dialog 1: .*UTF-8": PLAIN.replace(b'"caption": "', b'"caption": "\xe9'),
    "the JSON is nested too deeply": b'{"data": ' + b"[" * 10_000_000,
    "it holds no dialogs$": [],
    "it holds no dialogs: there is no `data`": {"images": []},
    "data: it must have both": {"data": {"dialogs": [], "answers": []}},
    "line 2: it has no 'question', and no list of rounds": lines([RECORDS[0], {"image_id": 1, "caption": "c"}]),
    "dialog 2: it names no image": [RECORDS[0], RECORDS[1] | {"image_id": None}],
    r"dialog 1 \(image 100\): it has 0 rounds": [RECORDS[0] | {"dialog": []}],
    f"dialog 1 .*: it has 201 rounds; 1 to {MAX_ROUNDS}": random_records([MAX_ROUNDS + 1], options=1),
    "dialog 1 .*round 1: its question is the index 1, but the file has no 'questions'": official()["data"]["dialogs"],
}


@pytest.mark.parametrize("cause", FAULTY)
def test_a_faulty_file_is_named(read, cause):
    with pytest.raises(InputError, match=rf"dialogs\.json: {cause}"):
        read(FAULTY[cause])


@pytest.mark.parametrize("method", ZIP_METHODS)
def test_a_zip_is_read_however_it_is_packed_and_its_damage_is_named(read, method):
    whole = zipped({"d.json": PLAIN}, method)
    assert spelled_out(read(whole)) == spelled_out(read(PLAIN))
    start = whole.index(b"d.json") + len("d.json")
    with pytest.raises(InputError, match="cut off or damaged"):
        read(whole[: start + 4] + b"\xff" * 20 + whole[start + 24 :])


@pytest.mark.parametrize(("name", "cause"), [("absent", "no such file"), ("", "it is not a file"), ("n" * 300, "")])
def test_a_path_without_a_file_is_named(tmp_path, name, cause):
    with pytest.raises(InputError, match=f"{tmp_path / name}: {cause}"):
        dg.read_dialogs(tmp_path / name)


@pytest.mark.parametrize("method", ZIP_METHODS)
def test_a_damaged_archive_is_refused_or_read_rightly(read, method):
    whole = zipped({"a.json": json.dumps(RECORDS[1:2])}, method)
    for position in range(0, len(whole), 2):
        damaged = whole[:position] + bytes([whole[position] ^ 0xFF]) + whole[position + 1 :]
        try:
            assert spelled_out(read(damaged)) == RECORDS[1:2]
        except InputError as error:
            assert "dialogs.json: " in str(error)


@pytest.mark.parametrize("name", ["v0.5", "gzip", "zip"])
def test_the_size_limit_counts_unpacked_bytes(read, monkeypatch, name):
    monkeypatch.setattr(json_files, "MAX_BYTES", len(PLAIN) - 1)
    with pytest.raises(InputError, match=r"dialogs\.json: it holds more than the limit"):
        read(SAME[name])


def test_objects_other_than_dialogs_are_refused():
    with pytest.raises(InputError, match="dialog 1: expected a Dialog or a dict, not int"):
        dg.read_dialogs([3])
    with pytest.raises(InputError, match="round 2 of the history"):
        dg.Dialog("a cat", [("a", "b"), "no"])


@pytest.mark.parametrize("name", [7, 7.0, " 007", "7.0", "7.PNG", r"val\VisualDialog_val2018_000000000007.jpg"])
def test_spellings_of_an_id_share_a_key(name):
    assert image_key(name) == "7"


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["official/val.json.gz", "official/test.json.gz"])
def test_real_files_read_as_plain_json_says(real_data, tmp_path, name):
    data = json.loads(gzip.decompress((real_data / name).read_bytes()))["data"]
    corpus = dg.read_dialogs(real_data / name)
    assert [dialog.history for dialog in corpus] == [
        [(data["questions"][r["question"]], data["answers"][r["answer"]]) for r in dialog["dialog"] if "answer" in r]
        for dialog in data["dialogs"]
    ]
    dg.write_dialogs(corpus, tmp_path / "again.json")
    assert spelled_out(dg.read_dialogs(tmp_path / "again.json")) == spelled_out(corpus)


@pytest.mark.parametrize("chosen", [[2, 0], (2, 0), np.array([-1, 0]), [1, 1], np.array([True, False, True]), range(2)])
def test_dialogs_are_chosen_as_numpy_chooses(read, chosen):
    assert spelled_out(read(PLAIN)[chosen]) == [RECORDS[row] for row in np.arange(3)[list(chosen)]]


def test_a_list_of_dialogs_keeps_their_candidates_and_an_unanswered_round(read, tmp_path):
    asked = {"question": "c", "options": ["d", "e"]}
    records = [*RECORDS, RECORDS[0] | {"dialog": [*RECORDS[0]["dialog"], asked]}, RECORDS[1] | {"dialog": [asked]}]
    corpus = read(records)
    assert spelled_out(dg.read_dialogs(list(corpus))) == records
    dg.write_dialogs(list(corpus), tmp_path / "out.jsonl")
    assert [json.loads(line)["image_id"] for line in (tmp_path / "out.jsonl").open()] == [100, 101, 102, 100, 101]
    assert spelled_out(dg.read_dialogs(tmp_path / "out.jsonl")) == records
    cut = replace(corpus[np.int64(3)], history=corpus[3].history[:2])
    assert spelled_out(dg.read_dialogs([cut]))[0]["dialog"] == RECORDS[0]["dialog"][:2]


def test_a_dialog_needs_no_caption():
    assert dg.read_dialogs([dg.Dialog(history=[("q", "a")]), dg.Dialog(None, [("q", "a")])])[1].caption == ""


@pytest.mark.parametrize("options", [["ふた", "ぶた"], ["5", "-5"], ["ano", "año"], ["👍", "👎"]])
def test_the_truth_is_never_an_option_with_other_words(options):
    def target(listed):
        record = {"image_id": 1, "dialog": [{"question": "q", "answer": options[1] + ".", "options": listed}]}
        return dg.read_dialogs([record]).answer_candidates.target.tolist()

    assert target(options) == [1]
    with pytest.raises(InputError, match="not among its options"):
        target(options[:1])


def test_too_many_options_are_refused(read):
    with pytest.raises(InputError, match="round 1: it has 100,001 answer options; the limit is 100,000"):
        read([{"image_id": 1, "dialog": [{"question": "q", "answer": "a", "options": ["a"] * 100_001}]}])


BOMBS = {
    "numbers": (b"[", b"0,", b"0]"),
    "objects": (b"[", b"{},", b"{}]"),
    "dialogs": (b'{"data":{"dialogs":[', b"[],", b"0]}}"),
    "rounds": (b'[{"image_id":1,"dialog":[', b"[],", b"0]}]"),
    "options": (b'{"image_id":1,"dialog":[{"question":"q","options":[', b"0,", b"0]}]}"),
    "ranks": (b'[{"image_id":1,"round_id":1,"ranks":[', b"0,", b"0]}]"),
    "lines": (b"", b"{}\n", b""),
    "cells": (b"image,question,answer\n", b"ab,", b""),
}


@pytest.mark.parametrize("name", BOMBS)
def test_endless_repetition_is_refused_in_little_memory(tmp_path, monkeypatch, name):
    monkeypatch.setattr(json_files, "MAX_RECORDS", 1000)
    start, piece, end = BOMBS[name]
    content = start + piece * 1_100_000 + end
    (tmp_path / "bomb").write_bytes(content)
    dialogs = dg.read_dialogs(RECORDS)
    for reader in (dg.read_dialogs, dg.inspect, lambda path, score=dg.score: score(path, dialogs)):
        tracemalloc.start()
        with pytest.raises(InputError):
            reader(tmp_path / "bomb")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 6 * len(content)


def test_a_small_archive_of_a_huge_file_is_not_unpacked(read):
    with pytest.raises(InputError, match="200 times its size"):
        read(gzip.compress(b"[" + b"0," * 10**7 + b"0]"))
