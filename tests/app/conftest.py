from contextlib import ExitStack, contextmanager
from threading import Thread

import pytest

import dialoggraph as dg
from dialoggraph import hub
from dialoggraph.app.routes import App
from dialoggraph.app.server import listening
from dialoggraph.data.images.photo_folders import list_photos
from tests.finders import write_photo, write_tiny_finder
from tests.samples import TINY, random_records, write_json
from tests.tiny_blip import PHOTO_SIZE, write_tiny_blip


@pytest.fixture(scope="session")
def blip(tmp_path_factory):
    return write_tiny_blip(tmp_path_factory.mktemp("blip"))


@pytest.fixture(scope="session")
def finder(tiny_siglip, blip, tmp_path_factory):
    return write_tiny_finder(tmp_path_factory.mktemp("finder"), tiny_siglip, second_look=hub.reference(blip))


@pytest.fixture(scope="session")
def answerer(blip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("answerer")
    photos = {image: write_photo(folder / f"{image}.png", image) for image in range(100, 104)}
    dialogs = write_json(folder / "d.json", random_records([3] * 4))
    dg.train(dialogs, folder / "run", images=photos, preset="vqa", vqa=blip, photo_size=PHOTO_SIZE, **TINY)
    return folder / "run"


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
