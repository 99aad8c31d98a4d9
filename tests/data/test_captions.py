import json

import pytest

import dialoggraph as dg
from dialoggraph.data.io.captions import read_captions

RECORDS = [{"image_id": "COCO_val2014_000000000042.jpg", "caption": "a cat"}, {"image_id": 7, "caption": "a café"}]
DIALOGS = [record | {"dialog": [{"question": "q", "answer": "a"}]} for record in RECORDS]
OTHERS = [{"image_id": 9, "caption": "one"}, {"image_id": 9, "caption": "two"}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS + OTHERS),
        json.dumps({"42": "a cat", "7": "a café"}),
        json.dumps({"images": [], "annotations": RECORDS}),
        json.dumps({"data": {"dialogs": DIALOGS}}),
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, DIALOGS)),
    ],
)
def test_every_layout_gives_the_same_captions(tmp_path, text):
    (tmp_path / "c.json").write_text(text)
    assert read_captions(tmp_path / "c.json", ["7", "42", "7"]) == ["a café", "a cat", "a café"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (RECORDS + OTHERS, "image 9: it has several captions"),
        (RECORDS[0], "image 9: no caption for 1"),
        ([{"image_id": 9}], "record 1: Object missing required field `caption`"),
        ({"9": ["a", "b"]}, "image 9: Expected `str`"),
    ],
)
def test_a_faulty_file_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "c.json").write_text(json.dumps(content))
    with pytest.raises(dg.InputError, match=rf"c\.json: {cause}"):
        read_captions(tmp_path / "c.json", ["42", "9"])
