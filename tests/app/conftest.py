from contextlib import ExitStack, contextmanager
from threading import Thread

import pytest

from dialoggraph.app.routes import App
from dialoggraph.app.server import listening
from dialoggraph.data.images.photo_folders import list_photos
from tests.finders import write_photo


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Twenty photos that the cache does not know."""
    monkeypatch.setenv("DIALOGGRAPH_CACHE", str(tmp_path / "cache"))
    for number in range(20):
        write_photo(tmp_path / "photos" / ("trip" if number % 2 else "") / f"p{number}.png", number)
    return tmp_path / "photos"


@contextmanager
def _running(app):
    worker = Thread(target=app.work)
    with listening(app) as address:
        worker.start()
        try:
            yield address
        finally:
            app.worker.stop()
            worker.join()


@pytest.fixture
def start():
    """Starts an app on a free port of this machine until the test ends, and returns its address."""
    with ExitStack() as stack:

        def start_(photos=None, answer_model="absent", guess_model="absent"):
            listing = None if photos is None else list_photos(photos)
            return stack.enter_context(_running(App(listing, answer_model, guess_model, "cpu")))

        yield start_
