import json

import h5py
import numpy as np
import pytest
from PIL import Image

import dialoggraph as dg
from tests.samples import random_records, untrained, write_json

RECORDS = random_records([3, 1])
ROUND = {"image_id": 1, "round_id": 2}
DIALOG_FACTS = {"kind": "dialogs", "dialogs": 2, "rounds": 4, "rounds_per_dialog": "1 to 3"}


@pytest.mark.parametrize(
    ("content", "facts"),
    [
        (RECORDS, DIALOG_FACTS | {"answer_candidates_per_round": "5", "rounds_with_question_candidates": 2}),
        ([record | {"relevance": 1} for record in RECORDS], DIALOG_FACTS),
        ({"data": {"dialogs": RECORDS}, "nodes": 4}, DIALOG_FACTS),
        ([ROUND | {"ranks": [2, 1]}] * 2, {"kind": "submission", "records": 2, "images": 1, "repeated_rounds": 1}),
        ([ROUND | {"gt_relevance": [1]}], {"kind": "dense relevance", "round_ids": "2"}),
        ([ROUND | {"relevance": [1]}], {"kind": "dense relevance"}),
        ([ROUND | {"nodes": [0]}], {"kind": "antecedent labels"}),
        ({"unique_img_val": [1, 2]}, {"unique_img_val": 2}),
    ],
)
def test_json_files_are_told_apart(cli, tmp_path, content, facts):
    assert facts.items() <= cli("inspect", write_json(tmp_path / "file.json", content), "--json").items()


def test_json_lines_are_described_for_people(cli, tmp_path):
    (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    assert "rounds per dialog: 1 to 3\n" in cli("inspect", tmp_path / "d.jsonl")


def test_features_with_and_without_their_ids(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["images_val"] = np.ones((2, 8, 3, 3), np.float16)
        file.attrs["extractor"] = np.bytes_("vgg16")
    assert "--feature-ids" in dg.inspect(tmp_path / "f.h5")["ids"]
    facts = dg.inspect(tmp_path / "f.h5", write_json(tmp_path / "p.json", {"unique_img_val": [1, 2]}))
    assert [facts[key] for key in ("images", "regions", "width", "extractor")] == [2, 9, 8, "vgg16"]


def test_a_model_folder_or_a_file_in_it(tmp_path):
    model = untrained(images=False)
    model.save(tmp_path / "model")
    facts = dg.inspect(tmp_path / "model")
    assert (facts["kind"], facts["words"], facts["image"]) == ("model", len(model.tokenizer.words), "text only")
    assert dg.inspect(tmp_path / "model" / "config.json") == facts


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"[]", "it holds no records"),
        (b"[1]", "record 1: Expected `object`"),
        (b'{"a": 1}', "it holds no dialogs"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b'[{"image_id": 1, "round_id": 1, "ranks": [0, 1]}]', "0-based"),
    ],
)
def test_a_faulty_file_exits_with_its_cause(refused, tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    message = refused("inspect", tmp_path / "file")
    assert str(tmp_path / "file") in message
    assert cause in message


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("official/test.json.gz", "unanswered_rounds", 50),
        ("official/val_dense.json", "records", 97),
        ("official/blip_val.h5", "width", 256),
        ("subset/objects_val.h5", "width", 85),
        ("subset/antecedents_val.json", "kind", "antecedent labels"),
    ],
)
def test_real_files(real_data, name, key, value):
    assert dg.inspect(real_data / name)[key] == value


def test_photos_and_their_folders(tmp_path):
    with pytest.raises(dg.InputError, match="not a model folder"):
        dg.inspect(tmp_path)
    Image.new("RGB", (60, 40)).save(tmp_path / "a.jpg")
    assert dg.inspect(tmp_path) == {"kind": "photos", "photos": 1}
    assert dg.inspect(tmp_path / "a.jpg") == {"kind": "photo", "width_over_height": 1.5}


def test_escapes_in_a_file_stay_text(cli, tmp_path):
    with h5py.File(tmp_path / "tokens.h5", "w") as file:
        file["ques_val"] = file["\x1b[2J\nkind"] = np.ones((2, 2, 5), "u4")
    printed = cli("inspect", tmp_path / "tokens.h5")
    assert printed.startswith("kind: preprocessed dialogs\n")
    assert r"\x1b[2J\nkind: uint32" in printed
