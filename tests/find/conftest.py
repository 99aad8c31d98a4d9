import pytest

import dialoggraph as dg
from dialoggraph import hub
from tests.finders import write_photo, write_tiny_finder
from tests.tiny_blip import write_tiny_blip


@pytest.fixture(scope="session")
def finder_folder(tiny_siglip, tmp_path_factory):
    looker = hub.reference(write_tiny_blip(tmp_path_factory.mktemp("blip")))
    return write_tiny_finder(tmp_path_factory.mktemp("finder"), tiny_siglip, second_look=looker)


@pytest.fixture(scope="session")
def finder(finder_folder):
    return dg.load(finder_folder, device="cpu")


@pytest.fixture
def album(tmp_path, monkeypatch):
    """Twelve photos in two folders, which the cache does not know."""
    monkeypatch.setenv("DIALOGGRAPH_CACHE", str(tmp_path / "cache"))
    for number in range(12):
        write_photo(tmp_path / "album" / ("trip" if number % 2 else "") / f"{number}.png", number)
    return tmp_path / "album"
