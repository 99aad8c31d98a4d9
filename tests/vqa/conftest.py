import pytest

import dialoggraph as dg
from tests.samples import TINY, random_records, write_json
from tests.tiny_blip import PHOTO_SIZE, noise


@pytest.fixture(scope="session")
def tiny_vqa(tiny_blip):
    """The keywords of `train` for a tiny model."""
    return TINY | {"preset": "vqa", "vqa": tiny_blip, "photo_size": PHOTO_SIZE}


@pytest.fixture(scope="session")
def album(tmp_path_factory):
    """A folder with dialogs.json, and photos/ for its six dialogs."""
    folder = tmp_path_factory.mktemp("album")
    write_json(folder / "dialogs.json", random_records([4] * 6))
    (folder / "photos").mkdir()
    for image in range(100, 106):
        noise(image).save(folder / "photos" / f"{image}.png")
    return folder


@pytest.fixture(scope="session")
def seeing(album, tiny_vqa, tmp_path_factory):
    """The folder of a tiny model trained on `album`."""
    out = tmp_path_factory.mktemp("seeing")
    dg.train(album / "dialogs.json", out, images=album / "photos", **tiny_vqa | {"epochs": 4})
    return out
