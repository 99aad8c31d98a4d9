import os
import shutil

import pytest
import torch
import torch.nn.functional as F

import dialoggraph as dg
from dialoggraph.vision import photo_index
from dialoggraph.vision.extractor import load_extractor
from dialoggraph.workflows.find import open_index
from tests.finders import write_photo


@pytest.fixture
def touched(monkeypatch):
    """The names of the photos that were read for their digest, and of those that were decoded."""
    names = {"photo_digest": [], "open_image": []}
    for function, seen in names.items():

        def spy(path, *more, seen=seen, original=getattr(photo_index, function)):  # noqa: B008
            seen.append(path.name)
            return original(path, *more)

        monkeypatch.setattr(photo_index, function, spy)
    return names


def vectors_of(folder, finder):
    index = open_index(folder, finder)
    index.update()
    return dict(zip(*index.indexed, strict=True))


def test_the_vectors_are_the_plain_extractors_and_the_folder_is_left_alone(album, finder):
    before = {path: path.stat().st_mtime_ns for path in [album, *album.rglob("*")]}
    found = vectors_of(album, finder)
    plain = load_extractor(finder.encoder.backbone.name)([album / name for name in found])
    assert len(found) == 12
    assert F.cosine_similarity(torch.stack([*found.values()]), torch.tensor(plain)).min() > 0.99
    assert {path: path.stat().st_mtime_ns for path in [album, *album.rglob("*")]} == before


def test_only_what_changed_is_read_and_the_result_is_that_of_a_new_index(album, finder, touched, monkeypatch, tmp_path):
    vectors_of(album, finder)
    write_photo(album / "new.png", 20)
    write_photo(album / "0.png", 21)
    (album / "2.png").rename(album / "trip/moved.png")
    (album / "4.png").unlink()
    for seen in touched.values():
        seen.clear()
    updated = vectors_of(album, finder)
    assert sorted(touched["photo_digest"]) == ["0.png", "moved.png", "new.png"]
    assert sorted(touched["open_image"]) == ["0.png", "new.png"]
    monkeypatch.setenv("DIALOGGRAPH_CACHE", str(tmp_path / "other"))
    torch.testing.assert_close(updated, vectors_of(album, finder), atol=2e-3, rtol=0)


def test_an_edit_that_keeps_size_and_date_is_noticed(album, finder):
    path = write_photo(album / "same.bmp", 1)
    stat = path.stat()
    before = vectors_of(album, finder)["same.bmp"]
    os.utime(write_photo(path, 2), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert not torch.equal(vectors_of(album, finder)["same.bmp"], before)


def test_a_partial_index_is_searched_and_resumed(album, finder, touched):
    index = open_index(album, finder)
    search = dg.find(index, "a dog", model=finder)
    assert (search.top(3), search.ask(), search.nothing_fits, search.weights) == ([], None, False, [1])
    steps = index.updating()
    assert next(steps) == (8, 12)
    assert set(search.top(20)) == set(index.paths)
    resumed = open_index(album, finder)
    assert (len(resumed), resumed.waiting) == (8, 4)
    assert list(steps) == [(12, 12)]
    assert search.top(20) == dg.find(album, "a dog", model=finder).top(20)
    assert len(touched["open_image"]) == 12


def test_unreadable_photos_are_named_and_passed_over(album, finder, caplog):
    (album / "empty.jpg").touch()
    (album / "gone.jpg").symlink_to(album / "nothing")
    shutil.copy(album / "0.png", album / os.fsdecode(b"caf\xe9.png"))
    search = dg.find(album, "a dog", model=finder)
    assert len(search.top(20)) == 13
    assert sorted(path.name for path in search.index.unreadable) == ["empty.jpg", "gone.jpg"]
    assert "empty.jpg" in caplog.text
    (album / "bad").mkdir()
    (album / "bad/only.jpg").write_text("text")
    with pytest.raises(dg.InputError, match="none of its photos can be read"):
        dg.find(album / "bad", "a dog", model=finder)
