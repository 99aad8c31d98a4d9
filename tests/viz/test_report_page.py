import shutil

import h5py
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import dialoggraph as dg
from tests.samples import WIDTH, random_records, untrained, write_json

pytestmark = pytest.mark.browser

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP = '</script><!-- <script> <img src="x"> <b>&amp;</b> $data ${x} $x^2$'


@pytest.fixture(scope="module")
def page():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE, "--disable-gpu"])
        yield browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
        browser.close()


@pytest.fixture
def open_report(page, tmp_path):
    """Opens a report on the records. Afterwards, the page must have logged no error and asked for no other file."""
    out, problems = tmp_path / "report.html", []

    def note_request(request):
        if request.url != out.as_uri():
            problems.append(request.url)

    listeners = {"console": lambda message: problems.append(message.text), "request": note_request}
    listeners["pageerror"] = lambda error: problems.append(error.message)
    for event, listener in listeners.items():
        page.on(event, listener)

    def open_(model, records, features=None, **options):
        dg.explain(model, write_json(tmp_path / "d.json", records), features, out=out, **options)
        page.goto(out.as_uri())

    yield open_
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert problems == []


def says_yes(dialog, question, candidates):
    return [float(candidate == "yes") for candidate in candidates]


def record(image_id, *pairs):
    rounds = [{"question": question, "answer": answer, "options": ["no", "yes"]} for question, answer in pairs]
    return {"image_id": image_id, "caption": "a desk", "dialog": rounds}


def question(page):
    return page.locator("#transcript .query bdi").first.inner_text()


def test_stepping_and_filters(page, open_report):
    records = [
        record(1, ("any desk", "yes"), ("is it red", "yes"), ("any cat", "no")),
        record(2, ("any dog", "yes")),
        record(3, ("any man", "yes"), ("is he old", "no")),
        record(4, ("any bus", "no")),
    ]
    open_report(says_yes, records, max_dialogs=3)
    assert "3 of 4 dialogs" in page.inner_text("#summary")
    assert page.is_visible("#no-edges") and page.is_disabled("#previous-round")
    page.click("#next-round")
    assert question(page) == "is it red"
    page.keyboard.press("Shift+ArrowRight")
    assert question(page) == "any dog"
    page.keyboard.press("ArrowLeft")
    assert question(page) == "any cat"
    assert "rank 2 of 2" in page.inner_text("#ranking-note")

    page.check("#only-errors")
    page.click("#next-round")
    assert (question(page), page.inner_text("#matching")) == ("is he old", "2 of 6 rounds")
    page.check("#only-pronouns")
    assert page.inner_text("#matching") == "1 of 6 rounds"
    page.uncheck("#only-errors")
    page.select_option("#dialogs", index=0)
    assert question(page) == "is it red"


def test_filters_that_nothing_passes_say_so(page, open_report):
    open_report(says_yes, [record(1, ("any desk", "yes"))])
    page.check("#only-errors")
    assert page.is_visible("#nothing") and page.is_hidden("#panels")


def test_hovering_an_edge_gives_its_weight_at_each_em_step(page, open_report, tmp_path):
    model = untrained("plus", images=False)
    open_report(model, random_records([2]))
    structure = dg.explain(model, tmp_path / "d.json")
    page.click("#next-round")
    for button, step in enumerate([None, *range(len(structure.weights))]):
        page.locator("#steps button").nth(button).click()
        page.hover('[aria-label="C → Q2"] polygon')
        name, weight, effect = page.inner_text("#tip").replace("\n", ": ").split(": ")
        assert (name, effect) == ("C → Q2", "affects the prediction")
        assert float(weight) == pytest.approx(structure.matrix(step)[2, 0], abs=6e-4)
    page.hover('[aria-label="C → QA1"] polygon')
    assert "does not affect" in page.inner_text("#tip")
    page.uncheck("#other-edges")
    assert page.locator(".edge").count() == page.locator(".edge.affects").count() == 2


def test_markup_stays_text(page, open_report):
    rounds = [{"question": MARKUP, "answer": MARKUP, "options": [MARKUP]}] * 2
    open_report(untrained(images=False), [{"image_id": "<b>", "caption": MARKUP, "dialog": rounds}])
    page.click("#next-round")
    assert [text for text in page.locator("bdi").all_inner_texts() if text] == [MARKUP] * 6
    page.locator(".node").first.hover()
    assert MARKUP in page.inner_text("#tip")
    assert page.locator("img, td b, h2 b, #tip b").count() == 0


def test_regions_lie_on_the_photo_or_else_are_bars(page, open_report, tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        boxes = [[[0, 0, 1, 1], [0.5, 0.25, 0.75, 1]]] * 2
        file.update(features=np.ones((2, 2, WIDTH)), image_id=[100, 101], boxes=boxes)
    Image.new("RGB", (200, 100)).save(tmp_path / "100.png")
    open_report(untrained(), random_records([1, 1]), tmp_path / "f.h5", images=tmp_path)
    page.hover("#photo img", position={"x": 125, "y": 60}, force=True)
    assert page.inner_text("#tip") == "region 2: 0.500"
    page.hover("#photo img", position={"x": 125, "y": 10}, force=True)
    assert page.inner_text("#tip") == "region 1: 0.500"
    assert page.locator(".bar").count() == 0
    page.click("#next-dialog")
    assert (page.inner_text("#photo"), page.locator(".bar").count()) == ("No photo.", 2)


def test_a_long_dialog_keeps_every_edge_into_the_query(page, open_report):
    open_report(untrained(images=False), random_records([100], options=2))
    page.locator("#rounds button").last.click()
    assert page.locator(".edge.affects").count() == 100
    assert "below 0.05" in page.inner_text("#thinned")
