import h5py
import numpy as np
import pytest
from PIL import Image

import dialoggraph as dg
from tests.browsing import MARKUP, chromium, watched
from tests.samples import WIDTH, random_records, untrained, write_json

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, tmp_path):
    with watched(browser, (tmp_path / "report.html").as_uri()) as context:
        yield context.new_page()


@pytest.fixture
def open_report(page, tmp_path):
    def open_(model, records, features=None, **options):
        out = tmp_path / "report.html"
        dg.explain(model, write_json(tmp_path / "d.json", records), features, out=out, **options)
        page.goto(out.as_uri())

    return open_


def says_yes(dialog, question, candidates):
    return [float(candidate == "yes") for candidate in candidates]


def record(image_id, *pairs):
    rounds = [{"question": question, "answer": answer, "options": ["no", "yes"]} for question, answer in pairs]
    return {"image_id": image_id, "caption": "a desk", "dialog": rounds}


def question(page):
    return page.inner_text("#asked p")


RECORDS = [
    record(41, ("any desk", "yes"), ("is it red", "yes"), ("any cat", "no")),
    record(2, ("any dog", "yes")),
    record(3, ("any man", "yes"), ("is he old", "no")),
    record(4, ("any bus", "no")),
]


def test_stepping_and_filters(page, open_report):
    open_report(says_yes, RECORDS, max_dialogs=3)
    assert "3 of 4 dialogs" in page.inner_text("#summary")
    assert "Left out by the limit of 3: 1 of the dialogs" in page.inner_text("#notes")
    assert page.is_hidden("#structure") and page.is_disabled("#previous-round")
    page.click("#next-round")
    assert question(page) == "is it red"
    page.keyboard.press("Shift+ArrowRight")
    assert question(page) == "any dog"
    page.keyboard.press("ArrowLeft")
    assert question(page) == "any cat"
    assert "rank 2 of 2" in page.inner_text("#ranking-note")
    assert (page.inner_text("#predicted p"), page.inner_text("#truth p")) == ("yes", "no")

    page.check("#only-errors")
    page.click("#next-round")
    assert (question(page), page.inner_text("#matching")) == ("is he old", "2 of 6 rounds")
    page.check("#only-pronouns")
    assert page.inner_text("#matching") == "1 of 6 rounds"
    page.uncheck("#only-errors")
    page.select_option("#dialogs", index=0)
    assert question(page) == "is it red"


def test_the_address_holds_the_place_and_the_filters(page, open_report):
    def view():
        ticks = page.is_checked("#only-errors"), page.is_checked("#only-pronouns")
        return question(page), page.inner_text("#matching"), page.input_value("#search"), ticks

    open_report(says_yes, RECORDS)
    page.select_option("#dialogs", "3")
    page.click("#next-round")
    page.reload()
    assert question(page) == "is he old"
    page.check("#only-errors")
    page.check("#only-pronouns")
    page.fill("#search", "man")
    expected = ("is he old", "1 of 7 rounds", "man", (True, True))
    page.reload()
    assert view() == expected
    page.goto("about:blank")
    page.evaluate("history.back()")
    page.wait_for_selector("#asked")
    assert view() == expected
    page.evaluate("location.hash = 'dialog=99&round=x&step=7'")
    page.wait_for_selector("#asked :text('any desk')")
    assert view() == ("any desk", "7 of 7 rounds", "", (False, False))


def test_a_dialog_is_found_by_id_or_word(page, open_report):
    open_report(says_yes, RECORDS)
    page.keyboard.press("/")
    page.keyboard.type("4")
    assert (question(page), page.locator("#dialogs option").count()) == ("any bus", 2)
    page.fill("#search", "CAT")
    assert (question(page), page.inner_text("#asked mark")) == ("any cat", "cat")
    page.keyboard.press("ArrowLeft")
    assert question(page) == "any cat"
    page.fill("#search", "(.*")
    assert page.is_visible("#nothing")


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
    assert page.inner_text("#tip") == "C → QA1: 1.000\nfed that round's own prediction"
    assert page.locator(".edge").count() == 3
    page.uncheck("#earlier-edges")
    assert page.locator(".edge").count() == page.locator(".edge.affects").count() == 2


def test_all_pairs_are_there_on_request(page, open_report):
    open_report(untrained(images=False), random_records([1]))
    assert page.is_hidden("#all-pairs")
    open_report(untrained(images=False), random_records([1]), all_pairs=True)
    assert page.get_attribute(".edge.other", "data-tip") == "Q1 → C: 1.000\naffects no prediction"
    page.uncheck("#all-pairs")
    assert page.locator(".edge").count() == 1


def test_markup_stays_text(page, open_report):
    rounds = [{"question": MARKUP, "answer": MARKUP, "options": [MARKUP]}] * 2
    open_report(untrained(images=False), [{"image_id": "<b>", "caption": MARKUP, "dialog": rounds}])
    page.click("#next-round")
    assert page.locator("#transcript bdi, #ranking bdi").all_inner_texts() == [MARKUP] * 5
    assert set(page.locator("#verdict bdi").all_inner_texts()) == {MARKUP}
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


def test_a_tap_shows_a_weight(browser, page, open_report):
    open_report(untrained(images=False), random_records([1]))
    with watched(browser, page.url.partition("#")[0], has_touch=True) as context:
        touched = context.new_page()
        touched.goto(page.url)
        touched.tap(".edge polygon")
        assert touched.is_visible("#tip") and touched.inner_text("#tip").startswith("C → Q1: 1.000")


def test_late_in_a_long_dialog_the_outcome_stays_in_sight_and_the_page_stays_put(page, open_report):
    page.set_viewport_size({"width": 900, "height": 700})
    open_report(untrained(images=False), random_records([40], options=2))
    page.locator("#rounds button").last.click()
    assert page.locator(".edge.affects").count() == 40
    assert "below 0.05" in page.inner_text("#thinned")
    for offset in (0, 140):
        page.evaluate(f"scrollTo(0, {offset})")
        for control in ("#earlier-edges", "#steps button >> nth=1", "#only-errors", "#only-errors"):
            page.locator(control).dispatch_event("click")
            assert page.evaluate("scrollY") == offset
        for part in ("#rounds [aria-pressed=true]", "#asked", "#predicted", "#truth", "#heaviest"):
            box = page.locator(part).bounding_box()
            assert 0 <= box["y"] <= 700 - box["height"] and 0 <= box["x"] <= 900 - box["width"]
