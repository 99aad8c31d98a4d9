import json
import re
from base64 import b64decode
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


def test_photos_come_first_and_bring_their_boxes(cli, scenes, out):
    model = dg.Model(untrained().settings, untrained().tokenizer, ImageInput(24))
    model.save(out.with_name("model"))
    inputs = "--dialogs", scenes / "val.json", "--features", scenes / "val.h5", "--images", scenes / "images"
    cli("explain", out.with_name("model"), *inputs, "--max-dialogs", 3, "--out", out)
    report = read_report(out)
    assert (report["source"], report["total"]) == ("val.json", 13)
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
