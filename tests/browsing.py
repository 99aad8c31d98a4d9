"""A real browser for the tests of the report and the app."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

MARKUP = '</script><!-- <script> <img src="x"> <b>&amp;</b> $data ${x} $x^2$'
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium():
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*_QUIET, "--disable-gpu"])
        yield browser
        browser.close()


@contextmanager
def watched(browser, home, **options):
    """A browser context whose pages must log no error, and ask for nothing outside ``home``."""
    problems = []

    def note_request(request):
        if not request.url.startswith((home, "data:", "blob:", "about:")):
            problems.append(request.url)

    def note_message(message):
        # An answer such as 400 is logged too, and the tests check what the page makes of it.
        if not message.text.startswith("Failed to load resource"):
            problems.append(message.text)

    context = browser.new_context(**{"viewport": {"width": 1400, "height": 900}} | options)
    context.on("request", note_request)
    context.on("console", note_message)
    context.on("weberror", lambda error: problems.append(error.error.message))
    try:
        yield context
    finally:
        context.close()
    assert problems == []
