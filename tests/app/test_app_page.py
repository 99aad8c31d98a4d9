"""Both jobs in Chromium, against what `dg.find` and `dg.chat` give for the same turns."""

from contextlib import ExitStack
from threading import Event

import pytest
from PIL import Image
from playwright.sync_api import expect

import dialoggraph as dg
from dialoggraph.app.finding import Finding
from dialoggraph.workflows import find
from tests.browsing import MARKUP, chromium, watched
from tests.finders import write_photo
from tests.samples import TINY

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_app(browser, start):
    with ExitStack() as stack:

        def open_(*arguments, **options):
            address = start(*arguments)
            page = stack.enter_context(watched(browser, address, **options)).new_page()
            page.goto(address)
            return page

        yield open_


def say(page, text):
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value


def expect_search(page, search, folder):
    expect(page.locator("#find-lines .meter")).to_have_text([f"{weight:.2f}" for weight in search.weights])
    expect(page.locator("#grid bdi")).to_have_text([path.relative_to(folder).as_posix() for path in search.top(12)])
    expect(page.locator("#question-text")).to_have_text(f"{search.ask().capitalize()}?")


def test_finding_a_photo_from_start_to_end(open_app, folder, finder_folder, answerer_folder):
    page = open_app(folder, answerer_folder, finder_folder)
    expect(page.locator("#indexed")).to_have_text("20 photos")
    search = dg.find(folder, "a red bus", model=finder_folder)
    say(page, "a red bus")
    expect_search(page, search, folder)
    for act, turn in [
        (lambda: page.click("#yes"), lambda: search.tell("yes")),
        (lambda: page.click("#unknown"), lambda: search.tell(None)),
        (lambda: page.focus("#find-text") or say(page, "n"), lambda: search.tell("no")),
        (lambda: say(page, MARKUP), lambda: search.add("", MARKUP)),
        (lambda: page.locator("#find-lines button").nth(1).click(), lambda: search.take_back(0)),
        (page.reload, lambda: None),
    ]:
        act()
        turn()
        expect_search(page, search, folder)
    assert page.locator("#find-lines .words").last.inner_text() == MARKUP
    assert Image.open(downloaded(page, "#find-picture").path()).format == "PNG"
    page.click("#look-closer")
    expect(page.locator("#found")).to_contain_text("closer look")
    page.click("#more")
    expect(page.locator("#grid img")).to_have_count(20)

    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator("#find-hint")).to_be_visible()
    say(other, "a cat")
    expect_search(other, dg.find(folder, "a cat", model=finder_folder), folder)

    page.reload()
    best = search.top(1, second_look=True)[0]
    page.locator("#grid button").first.press("Enter")
    expect(page.locator("#photo-name")).to_have_text(str(best))
    say(page, "is there a dog")
    expect(page.locator("#ask-lines .answer")).to_have_text(
        dg.chat(best, model=answerer_folder).ask("is there a dog").best
    )
    assert page.evaluate("[...document.images].filter((image) => image.complete && !image.naturalWidth).length") == 0
    page.go_back()
    expect(page.locator("#find-lines li")).to_have_count(4)
    page.click("#find-again")
    expect(page.locator("#find-lines li")).to_have_count(0)


def test_asking_about_a_dropped_photo_from_start_to_end(open_app, answerer_folder, tmp_path):
    photo = write_photo(tmp_path / "photos" / "mine.png", 5)
    page = open_app(None, answerer_folder, viewport={"width": 380, "height": 700}, color_scheme="dark")
    page.set_input_files("#file", {"name": "notes.png", "mimeType": "image/png", "buffer": b"text"})
    expect(page.locator("#problem")).to_contain_text("not an image")
    carry = "(bytes) => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(bytes)], 'mine.png')); return d }"  # noqa: E501
    page.dispatch_event("#welcome", "drop", {"dataTransfer": page.evaluate_handle(carry, list(photo.read_bytes()))})
    expect(page.locator("#ask-text")).to_be_focused()
    for question in ("is there a cat", "is there a dog", "is it red"):
        say(page, question)
    expect(page.locator("#ask-lines .answer")).to_have_count(3)
    for line, answer in ((1, MARKUP), (2, "yes indeed")):
        page.get_by_label(f"Change answer {line}").press("Enter")
        say(page, answer)
    page.get_by_label("Take back question 1").click()

    chat = dg.chat(photo, model=answerer_folder)
    chat.add("is there a dog", "yes indeed")
    reply = chat.ask("is it red")
    for _ in range(2):
        expect(page.locator("#ask-lines .answer")).to_have_text(["yes indeed", reply.best])
        expect(page.locator(".reading")).to_have_text("read as: is the dog red")
        expect(page.locator(".referent")).to_contain_text("is there a dog")
        expect(page.locator("#ask-lines .meter")).to_have_text([f"{w:.2f}" for w in reply.structure.matrix()[-1, :-1]])
        assert [page.locator(f"#arcs .edge.{kind}").count() for kind in ("affects", "earlier")] == [2, 1]
        assert page.evaluate("document.documentElement.scrollWidth") == 380
        page.reload()

    say(page, "???")
    expect(page.locator("#problem")).to_contain_text("question is empty")
    expect(page.locator("#ask-text")).to_have_value("???")
    assert Image.open(downloaded(page, "#save-picture").path()).format == "PNG"
    saved = downloaded(page, "#save-dialog")
    file = tmp_path / saved.suggested_filename
    saved.save_as(file)
    (dialog,) = dg.read_dialogs(file)
    assert (file.name, dialog.image_id, dialog.history) == ("mine.jsonl", "mine.png", chat.dialog.history)
    dg.train(file, tmp_path / "run", images=photo.parent, init=answerer_folder, epochs=TINY["epochs"])
    assert dg.load(tmp_path / "run").name == "vqa"


def test_it_says_what_it_waits_for_and_searches_what_is_indexed_so_far(open_app, folder, finder_folder, monkeypatch):
    may_load = Event()
    may_go_on = Event()
    load_finder = find.load_finder
    index_some = Finding.index_some
    monkeypatch.setattr(find, "load_finder", lambda *given: may_load.wait(60) and load_finder(*given))
    monkeypatch.setattr(
        Finding, "index_some", lambda it: (may_go_on.is_set() or not it.progress.done) and index_some(it)
    )
    page = open_app(folder, "absent", finder_folder)
    expect(page.locator("#doing")).to_have_text("Loading the model that searches")
    say(page, "a dog")
    may_load.set()
    expect(page.locator("#indexed")).to_have_text("Indexing: 8 of 20 photos")
    expect(page.locator("#grid.ranked img")).to_have_count(8)
    may_go_on.set()
    expect(page.locator("#grid img")).to_have_count(12)
    expect(page.locator("#progress")).to_be_hidden()

    page.locator("#grid button").first.click()
    expect(page.locator("#problem")).to_contain_text("no such model folder")
