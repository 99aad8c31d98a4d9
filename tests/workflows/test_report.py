import json
import re
from base64 import b64decode
from functools import partial
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import dialoggraph as dg
from dialoggraph.models.settings import ImageInput
from tests.samples import random_features, random_records, untrained, write_json


@pytest.fixture
def out(tmp_path):
    return tmp_path / "report.html"


def read_report(path):
    return json.loads(re.search(r'application/json">(.*?)</script>', path.read_text("utf-8"))[1])["data"]


@pytest.fixture
def report_on(out):
    def make(model, records, features=None, **options):
        dg.explain(model, write_json(out.with_name("d.json"), records), features, out=out, **options)
        return read_report(out)

    return make


def test_the_report_agrees_with_the_models_own_prediction(report_on):
    model, records = untrained(), random_records([2, 3], options=30)
    features = random_features(records)
    shown = report_on(model, records, features)["dialogs"][1]["rounds"][2]
    *earlier, last = records[1]["dialog"]
    dialog = dg.Dialog(records[1]["caption"], [(entry["question"], entry["answer"]) for entry in earlier])
    expected = model.answer(dialog, last["question"], last["options"], features.read(["101"]).regions[0])

    assert [candidate["text"] for candidate in shown["candidates"][:10]] == list(expected.ranking.candidate[:10])
    (truth,) = (candidate for candidate in shown["candidates"] if candidate["is_truth"])
    assert truth["text"] == last["answer"]
    assert truth["probability"] == pytest.approx(expected.probabilities[last["gt_index"]], abs=1e-4)
    np.testing.assert_allclose(shown["weights"], expected.structure.weights[:, 3, :3], atol=1e-4)
    assert shown["pairs"] == []
    assert sum(shown["attention"]) == pytest.approx(1, abs=1e-3)

    fuller = report_on(model, records, features, all_pairs=True)["dialogs"][1]["rounds"][2]
    np.testing.assert_allclose(fuller["weights"], shown["weights"], atol=2e-4)
    assert len(fuller["pairs"]) == 3 * 3
    for source, target, weights in fuller["pairs"]:
        assert weights == pytest.approx(expected.structure.weights[:, target, source], abs=1e-4)


def test_a_rounds_picture_holds_the_edges_that_the_earlier_rounds_had(tmp_path):
    model = untrained("plus", images=False)
    dialogs = write_json(tmp_path / "d.json", random_records([4]))
    used = dg.explain(model, dialogs).used_weights
    for number in range(1, 5):
        then = dg.explain(model, dialogs, round_id=number).weights[:, number, :number]
        np.testing.assert_allclose(used[:, number, :number], then, atol=1e-5)
        assert not used[:, number, number:].any()


def test_the_report_says_what_it_leaves_out_and_lacks(report_on, tmp_path, caplog):
    records = random_records([3, 1, 1])
    records[0]["caption"] = "dog " * 41
    records[0]["dialog"][1] = {"question": "is it " + "big " * 19, "answer": "no", "options": ["no", "yes"]}
    records[0]["dialog"][2] = {"question": "is it " + "big " * 18, "answer": "no", "options": ["no", "yes"]}
    records[1]["dialog"] = [{"question": "any cat"}]
    Image.new("RGB", (8, 8)).save(tmp_path / "other.png")
    report = report_on(untrained(images=False), records, images=tmp_path, max_dialogs=1)
    expected = ["or a truth: 1 of", "limit of 1: 1 of", "no photo for any of these", "cuts 2 of the lines"]
    assert all(part in note and note in caplog.text for part, note in zip(expected, report["notes"], strict=True))
    (dialog,) = report["dialogs"]
    assert dialog["cut"] == [0, 2]
    assert [shown["cut"] for shown in dialog["rounds"]] == [False, True, False]

    whole = report_on(lambda dialog, question, candidates: np.zeros(len(candidates)), records[:1])
    assert whole["dialogs"][0]["cut"] == []
    assert ["no graph" in note for note in whole["notes"]] == [True]


@pytest.mark.parametrize("name", ["mine.html", "mine.png"])
def test_only_an_earlier_output_is_replaced_unasked_and_an_input_never(tmp_path, name):
    (tmp_path / "photos").mkdir()
    photo = tmp_path / "photos" / "100.png"
    Image.new("RGB", (8, 8)).save(photo)
    dialogs = write_json(tmp_path / "d.json", random_records([1]))
    explain = partial(dg.explain, untrained(images=False), dialogs, images=photo.parent)
    out = tmp_path / name
    out.write_text("my own")
    with pytest.raises(dg.InputError, match="overwrite=True"):
        explain(out=out)
    assert out.read_text() == "my own"
    explain(out=out, overwrite=True)
    explain(out=out)
    assert b"dialoggraph" in out.read_bytes()
    with pytest.raises(dg.InputError, match="would be lost"):
        explain(out=photo, overwrite=True)
    assert Image.open(photo).size == (8, 8)


def test_photos_come_first_and_bring_their_boxes(cli, scenes, out):
    model = dg.Model(untrained().settings, untrained().tokenizer, ImageInput(24))
    model.save(out.with_name("model"))
    inputs = "--dialogs", scenes / "val.json", "--features", scenes / "val.h5", "--images", scenes / "images"
    cli("explain", out.with_name("model"), *inputs, "--max-dialogs", 3, "--out", out)
    report = read_report(out)
    assert (report["source"], report["total"]) == ("val.json", 13)
    assert (report["model"], report["facts"][0]) == ("paper", "from model")
    assert [dialog["image"] for dialog in report["dialogs"]] == ["40", "37", "38"]
    assert [len(dialog["regions"]["boxes"] or ()) for dialog in report["dialogs"]] == [5, 0, 0]
    assert str(scenes.parent) not in out.read_text("utf-8")

    cli("explain", out.with_name("model"), *inputs, "--image-id", 41, "--out", out)
    assert [(dialog["image"], dialog["photo"]) for dialog in read_report(out)["dialogs"]] == [("41", None)]


def test_a_photo_is_embedded_small_and_without_metadata(report_on, tmp_path):
    exif = Image.Exif()
    exif[0x013B] = "private"
    Image.new("RGB", (1000, 500)).save(tmp_path / "100.jpg", exif=exif, comment="private", icc_profile=b"private")
    (dialog,) = report_on(untrained(images=False), random_records([1]), images=tmp_path)["dialogs"]
    jpeg = b64decode(dialog["photo"].partition(",")[2])
    assert Image.open(BytesIO(jpeg)).size == (480, 240)
    assert b"private" not in jpeg


def test_a_test_split_gets_built_candidates_and_no_truth_in_its_last_round(report_on):
    (record,) = random_records([3])
    *earlier, last = record["dialog"]
    record["dialog"] = [{key: entry[key] for key in ("question", "answer")} for entry in earlier]
    record["dialog"].append({key: last[key] for key in ("question", "options")})
    rounds = report_on(untrained(images=False), [record])["dialogs"][0]["rounds"]
    assert [shown["built"] for shown in rounds] == [True, True, False]
    assert [sum(candidate["is_truth"] for candidate in shown["candidates"]) for shown in rounds] == [1, 1, 0]


def test_the_question_task_starts_at_round_2_and_hides_the_question(report_on):
    model = untrained(images=False, task="question")
    (dialog,) = report_on(model, random_records([1, 3]))["dialogs"]
    assert [(shown["number"], shown["query"]["text"]) for shown in dialog["rounds"]] == [
        (number, "(the next question)") for number in (2, 3)
    ]
    with pytest.raises(dg.InputError, match=r"d\.json.*image 100.*no round has question candidates"):
        report_on(model, random_records([1, 3]), image_id=100)


def test_a_score_that_is_nan_is_refused(report_on):
    with pytest.raises(dg.InputError, match="image 100, round 1: a score is NaN"):
        report_on(lambda dialog, question, candidates: np.full(len(candidates), np.nan), random_records([1]))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--out", "a.html", "--round", 2), "a report holds every round"),
        (("--out", "a.html", "--max-dialogs", 0), "at least 1"),
        (("--out", "a.png", "--max-dialogs", 2), "ends in .html"),
        (("--out", "a.htm"), "a report's in .html"),
    ],
)
def test_flags_that_do_not_fit_the_output_are_refused(refused, scenes, flags, cause):
    assert cause in refused("explain", "model", "--dialogs", scenes / "val.json", *flags)
