import pytest

import dialoggraph as dg
from tests.finders import write_photo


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
